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

static PyObject *allocate_rows(struct call *call, const struct operand *compressed, int64_t n)
{
    struct operand result;
    operand_copy(&result, compressed);
    result.shape[0] = n;
    return call_allocate(call, &result);
}

/* Counting first would cost a pass over the mask, so this guesses from the last compress. */
static PyObject *compress_anew(struct operation *self, struct call *call,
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
    if (is_compressed(result))
        return PyArray_Check(out) ? first_rows(out, call->count) : PyLong_FromLongLong(call->count);
    return out ? Py_NewRef(out) : PyArray_Return((PyArrayObject *)Py_NewRef(array));
}

static PyObject *run_unplanned(struct operation *self, struct call *call, PyObject *out)
{
    struct operand result;
    if (!call_infer(call, &result))
        return NULL;
    if (is_compressed(&result) && !out)
        return compress_anew(self, call, &result);
    AUTO_REF PyObject *array = out ? Py_NewRef(out) : call_allocate(call, &result);
    return array && check_status(run_request(call)) ? give(call, &result, array, out) : NULL;
}

static void free_plan(opkiln_plan **plan)
{
    opkiln_plan_free(*plan);
}

#define AUTO_PLAN __attribute__((cleanup(free_plan)))

/* Releasing the GIL costs more than such a run does. */
static bool can_keep_gil(const opkiln_plan *plan, const struct call *call)
{
    return call_is_brief(call) && opkiln_plan_is_ready(plan);
}

static opkiln_status run_plan(const opkiln_plan *plan, struct call *call)
{
    const opkiln_tensor *out = call->request.out;
    return can_keep_gil(plan, call)
               ? opkiln_plan_run(plan, call->values, out, &call->count)
               : WITHOUT_GIL(opkiln_plan_run(plan, call->values, out, &call->count));
}

/* The plan of a call with no output is for a row-major one, so another layout has a plan of its
 * own.
 */
static opkiln_status run_into_strides(struct call *call)
{
    AUTO_PLAN opkiln_plan *plan = opkiln_plan_find(opened_client(), &call->request);
    return plan ? run_plan(plan, call) : run_request(call);
}

/* A copy of so little costs less than a wrong guess. */
__attribute__((noinline)) static PyObject *compress_briefly(struct operation *self,
                                                            struct call *call,
                                                            const opkiln_plan *plan,
                                                            const struct operand *result)
{
    uint64_t kept[BRIEF_ELEMS];
    opkiln_tensor room = OPKILN_TENSOR(result->tensor.dtype, kept, 1, &(int64_t){ BRIEF_ELEMS });
    if (opkiln_plan_run(plan, call->values, &room, &call->count) != OPKILN_OK)
        return run_unplanned(self, call, NULL);
    PyObject *array = allocate_rows(call, result, call->count);
    if (array)
        memcpy(PyArray_DATA((PyArrayObject *)array), kept,
               (size_t)call->count * opkiln_dtype_size(room.dtype));
    return array;
}

static PyObject *run_planned(struct operation *self, struct call *call, const opkiln_plan *plan,
                             PyObject *out)
{
    struct operand result;
    call_infer_from(call, plan, &result);
    if (is_compressed(&result) && !out)
        return result.tensor.rank == 1 && can_keep_gil(plan, call)
                   ? compress_briefly(self, call, plan, &result)
                   : compress_anew(self, call, &result);
    AUTO_REF PyObject *array = out ? Py_NewRef(out) : call_allocate(call, &result);
    if (!array)
        return NULL;
    opkiln_status status =
        !out && result.tensor.strides ? run_into_strides(call) : run_plan(plan, call);
    if (status != OPKILN_STALE_PLAN)
        return check_status(status) ? give(call, &result, array, out) : NULL;
    if (!out)
        call->request.out = NULL;
    return run_unplanned(self, call, out);
}

/* Inferring and planning a small call cost ten times what running it does, so a call that repeats
 * takes the library's plan for it. */
PyObject *operation_run(struct operation *self, struct call *call, PyObject *out)
{
    AUTO_PLAN opkiln_plan *plan = opkiln_plan_find(opened_client(), &call->request);
    return plan ? run_planned(self, call, plan, out) : run_unplanned(self, call, out);
}
