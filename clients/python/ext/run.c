/* Running a call whose operands have been read. */
#include "operation.h"

static opkiln_status run_request(struct call *call)
{
    opkiln_client *client = get_client();
    return WITHOUT_GIL(opkiln_run(client, &call->request));
}

bool operation_try(struct operation *self, struct call *call)
{
    call->count = 0;
    opkiln_status status = run_request(call);
    self->room = call->count + call->count / 16;
    bool lacks_room = status == OPKILN_INVALID_SHAPE && call->out.tensor.rank > 0 &&
                      call->count > call->out.shape[0];
    return lacks_room || check_status(status);
}

static PyObject *first_rows(PyObject *array, int64_t n)
{
    PyArrayObject *whole = (PyArrayObject *)array;
    if (!PyArray_CheckExact(array) || PyArray_NDIM(whole) != 1)
        return PySequence_GetSlice(array, 0, n);
    /* What slicing would give, without making and reading a slice object. */
    PyObject *part = PyArray_NewFromDescr(
        &PyArray_Type, (PyArray_Descr *)Py_NewRef((PyObject *)PyArray_DESCR(whole)), 1, &n,
        PyArray_STRIDES(whole), PyArray_DATA(whole), NPY_ARRAY_WRITEABLE, NULL);
    if (part && PyArray_SetBaseObject((PyArrayObject *)part, Py_NewRef(array)) < 0)
        Py_CLEAR(part);
    return part;
}

static PyObject *allocate_rows(struct call *call, const struct operand *selection, int64_t n)
{
    struct operand result;
    operand_copy(&result, selection);
    result.shape[0] = n;
    return call_allocate(call, &result);
}

/* Counting first would cost a pass over the mask, so this guesses from the last selection. */
static PyObject *select_anew(struct operation *self, struct call *call,
                             const struct operand *result)
{
    for (int64_t room = self->room;; room = call->count) {
        AUTO_REF PyObject *array = allocate_rows(call, result, room);
        if (!array || !operation_try(self, call))
            return NULL;
        if (call->count == room)
            return Py_NewRef(array);
        if (call->count > room)
            continue;
        AUTO_REF PyObject *rows = first_rows(array, call->count);
        bool wastes_little = room - call->count <= room / 8;
        if (!rows || wastes_little || (call->request.flags & OPKILN_SERVED))
            return Py_XNewRef(rows);
        return PyArray_NewCopy((PyArrayObject *)rows, NPY_CORDER);
    }
}

/* As with NumPy's functions, a new result of rank 0 is a scalar. */
static PyObject *give(const struct call *call, const struct operand *result, PyObject *array,
                      PyObject *out)
{
    if (is_selection(result))
        return PyArray_Check(out) ? first_rows(out, call->count) : PyLong_FromLongLong(call->count);
    return out ? Py_NewRef(out) : PyArray_Return((PyArrayObject *)Py_NewRef(array));
}

static PyObject *run_unplanned(struct operation *self, struct call *call, struct memo *memo,
                               PyObject *out)
{
    struct operand result;
    if (!call_infer(call, &result))
        return NULL;
    if (is_selection(&result) && !out) {
        PyObject *selected = select_anew(self, call, &result);
        if (selected && memo && self->memos.stream && call_is_brief(call))
            memo_prepare(memo, call, &result);
        return selected;
    }
    AUTO_REF PyObject *array = out ? Py_NewRef(out) : call_allocate(call, &result);
    if (!array || !check_status(run_request(call)))
        return NULL;
    if (memo)
        memo_prepare(memo, call, &result);
    return give(call, &result, array, out);
}

static opkiln_status run_plan(const struct memo *memo, struct call *call)
{
    return opkiln_plan_run(memo->plan, call->values, call->request.out, &call->count);
}

/* A copy of so little costs less than a wrong guess. */
__attribute__((noinline)) static PyObject *select_briefly(struct operation *self, struct call *call,
                                                          struct memo *memo)
{
    uint64_t selected[BRIEF_ELEMS];
    opkiln_tensor room =
        OPKILN_TENSOR(memo->result.tensor.dtype, selected, 1, &(int64_t){ BRIEF_ELEMS });
    if (opkiln_plan_run(memo->plan, call->values, &room, &call->count) != OPKILN_OK) {
        memo_forget(memo);
        return run_unplanned(self, call, NULL, NULL);
    }
    PyObject *array = allocate_rows(call, &memo->result, call->count);
    if (array)
        memcpy(PyArray_DATA((PyArrayObject *)array), selected,
               (size_t)call->count * opkiln_dtype_size(room.dtype));
    return array;
}

static PyObject *run_remembered(struct operation *self, struct call *call, struct memo *memo,
                                PyObject *out)
{
    if (!memo->plan)
        return run_unplanned(self, call, memo, out);
    if (is_selection(&memo->result) && !out)
        return select_briefly(self, call, memo);
    AUTO_REF PyObject *array = out ? Py_NewRef(out) : call_allocate(call, &memo->result);
    if (!array)
        return NULL;
    opkiln_status status =
        memo->is_brief ? run_plan(memo, call) : WITHOUT_GIL(run_plan(memo, call));
    if (status != OPKILN_STALE_PLAN)
        return check_status(status) ? give(call, &memo->result, array, out) : NULL;
    memo_forget(memo);
    if (!out)
        call->request.out = NULL;
    return run_unplanned(self, call, NULL, out);
}

PyObject *operation_run(struct operation *self, struct call *call, PyObject *inputs, PyObject *out)
{
    struct memo *memo = memos_find(&self->memos, call, inputs);
    if (!memo)
        return run_unplanned(self, call, NULL, out);
    memo->n_users++;
    PyObject *result = run_remembered(self, call, memo, out);
    memo->n_users--;
    return result;
}
