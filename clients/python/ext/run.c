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

/* A copy of so little costs less than a wrong guess. */
__attribute__((noinline)) static PyObject *
compress_briefly(struct operation *self, struct call *call, const struct planned_call *planned)
{
    uint64_t kept[BRIEF_ELEMS];
    opkiln_tensor room =
        OPKILN_TENSOR(planned->result.tensor.dtype, kept, 1, &(int64_t){ BRIEF_ELEMS });
    if (opkiln_plan_run(planned->plan, call->values, &room, &call->count) != OPKILN_OK)
        return run_unplanned(self, call, NULL);
    PyObject *array = allocate_rows(call, &planned->result, call->count);
    if (array)
        memcpy(PyArray_DATA((PyArrayObject *)array), kept,
               (size_t)call->count * opkiln_dtype_size(room.dtype));
    return array;
}

/* Releasing the GIL costs more than a brief run does, but a wait for the daemon must release it. */
static PyObject *run_planned(struct operation *self, struct call *call,
                             const struct planned_call *planned, bool is_ready, PyObject *out)
{
    const struct operand *result = &planned->result;
    bool keeps_gil = is_ready && planned->is_brief;
    if (is_compressed(result) && !out)
        return result->tensor.rank == 1 && keeps_gil ? compress_briefly(self, call, planned)
                                                     : compress_anew(self, call, result);
    AUTO_REF PyObject *array = out ? Py_NewRef(out) : call_allocate(call, result);
    if (!array)
        return NULL;
    const opkiln_tensor *tensor = call->request.out;
    opkiln_status status =
        keeps_gil ? opkiln_plan_run(planned->plan, call->values, tensor, &call->count)
                  : WITHOUT_GIL(opkiln_plan_run(planned->plan, call->values, tensor, &call->count));
    if (status != OPKILN_STALE_PLAN)
        return check_status(status) ? give(call, result, array, out) : NULL;
    if (!out)
        call->request.out = NULL;
    return run_unplanned(self, call, out);
}

static bool is_ready_for(const struct planned_call *planned, const struct call *call)
{
    const opkiln_request *request = &call->request;
    return planned->n_inputs == request->n_inputs && planned->threads == request->threads &&
           planned->has_out == !!request->out &&
           opkiln_plan_is_ready(planned->plan, call->values, request->out);
}

/* False unless the library has a plan for the call. */
static bool find_plan(struct planned_call *planned, const struct call *call)
{
    opkiln_plan *plan = opkiln_plan_find(opened_client(), &call->request);
    if (!plan)
        return false;
    opkiln_plan_free(planned->plan);
    planned->plan = plan;
    planned->n_inputs = call->request.n_inputs;
    planned->threads = call->request.threads;
    planned->has_out = call->request.out;
    planned->is_brief = call_is_brief(call);
    call_infer_from(call, plan, &planned->result);
    if (planned->has_out || !planned->result.tensor.strides)
        return true;

    /* That plan is for a row-major output, and another layout has a plan of its own. */
    opkiln_request into_strides = call->request;
    into_strides.out = &planned->result.tensor;
    planned->plan = opkiln_plan_find(opened_client(), &into_strides);
    opkiln_plan_free(plan);
    return planned->plan != NULL;
}

/* Inferring and planning a small call cost ten times what running it does, so a call that repeats
 * takes the library's plan for it. Trying the last plan first saves a fifth more. */
PyObject *operation_run(struct operation *self, struct call *call, PyObject *out)
{
    struct planned_call own, *planned = self->last_is_in_use ? &own : &self->last;
    own.plan = NULL;
    bool is_ready = planned->plan && is_ready_for(planned, call);
    if (!is_ready && !find_plan(planned, call))
        return run_unplanned(self, call, out);

    self->last_is_in_use = true;
    PyObject *result =
        run_planned(self, call, planned, is_ready || is_ready_for(planned, call), out);
    if (planned == &own)
        opkiln_plan_free(own.plan);
    else
        self->last_is_in_use = false;
    return result;
}
