/* Running a call whose operands have been read. */
#include "operation.h"
#include "view.h"

static void use_outputs(struct call *call, size_t n)
{
    call->request.out = call->tensors;
    call->request.n_outs = n;
}

/* The outputs that were too short for what they were to get. */
static outputs lacking_room(const struct call *call, const struct results *results,
                            opkiln_status status)
{
    outputs lacking = 0;
    for (size_t i = 0; status == OPKILN_INVALID_SHAPE && i < results->n; i++)
        if (has_output(results->compressed, i) &&
            call->tensors[i].rank == results->each[i].tensor.rank &&
            call->counts[i] > call->tensors[i].shape[results->room_axes[i]])
            lacking |= 1u << i;
    return lacking;
}

/* The elements at one index of the first axis. */
static int64_t row_elems(const opkiln_tensor *tensor)
{
    int64_t n = 1;
    for (int64_t axis = 1; axis < tensor->rank; axis++)
        n *= tensor->shape[axis];
    return n;
}

static opkiln_status run_request(struct operation *self, struct call *call)
{
    opkiln_client *client = get_client();
    memset(call->counts, 0, sizeof call->counts);
    opkiln_status status = WITHOUT_GIL(opkiln_run(client, &call->request));
    for (size_t i = 0; status == OPKILN_OK && i < call->request.n_outs; i++) {
        const opkiln_tensor *out = &call->tensors[i];
        int64_t n = call->counts[i] ? Py_MIN(call->counts[i], out->shape[0]) * row_elems(out) : 0;
        self->rooms[i] = n + n / 16;
    }
    return status;
}

bool operation_try(struct operation *self, struct call *call)
{
    use_outputs(call, call->n_named);
    opkiln_status status = run_request(self, call);
    if (status != OPKILN_INVALID_SHAPE)
        return check_status(status);
    struct results results;
    return call_infer(call, &results) &&
           (lacking_room(call, &results, status) || check_status(status));
}

/* `array[:, :, :n]`, for an axis of 2. Of a view, it is one that has only the shape. */
static PyObject *first_along(PyObject *array, int axis, int64_t n)
{
    if (Py_IS_TYPE(array, view_type)) {
        const struct operand *whole = &((struct view *)array)->operand;
        struct view *part = view_new(array, whole->tensor.dtype, whole->tensor.rank);
        if (part) {
            memcpy(part->operand.shape, whole->shape, sizeof whole->shape);
            part->operand.shape[axis] = n;
        }
        return (PyObject *)part;
    }
    AUTO_REF PyObject *index = PyTuple_New(axis + 1);
    AUTO_REF PyObject *stop = PyLong_FromLongLong(n);
    for (int i = 0; index && stop && i <= axis; i++) {
        PyObject *slice = PySlice_New(NULL, i == axis ? stop : NULL, NULL);
        if (!slice || PyTuple_SetItem(index, i, slice) < 0)
            return NULL;
    }
    return index && stop ? PyObject_GetItem(array, index) : NULL;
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

/* The written part of a new array, which is copied if much of its room was not needed. */
static PyObject *trim(const struct call *call, size_t i)
{
    PyObject *array = call->arrays[i];
    int64_t room = call->outs[i].shape[0], count = call->counts[i];
    if (count == room)
        return Py_NewRef(array);
    if (call->maker.kind)
        return maker_shorten(&call->maker, array, count);
    AUTO_REF PyObject *rows = first_rows(array, count);
    bool wastes_little = room - count <= room / 8;
    if (!rows || wastes_little || (call->request.flags & OPKILN_SERVED))
        return Py_XNewRef(rows);
    return PyArray_NewCopy((PyArrayObject *)rows, NPY_CORDER);
}

/* As with NumPy's functions, a new result of rank 0 is a scalar. */
static PyObject *give_one(const struct call *call, const struct results *results, size_t i)
{
    PyObject *array = call->arrays[i];
    bool is_given = has_output(call->given, i);
    if (!has_output(results->compressed, i))
        return is_given || call->maker.kind ? Py_NewRef(array)
                                            : PyArray_Return((PyArrayObject *)Py_NewRef(array));
    int axis = results->room_axes[i];
    if (axis > 0)
        return !is_given && call->counts[i] == call->outs[i].shape[axis]
                   ? Py_NewRef(array)
                   : first_along(array, axis, call->counts[i]);
    if (!is_given)
        return trim(call, i);
    return Py_IS_TYPE(array, view_type) ? PyLong_FromLongLong(call->counts[i])
                                        : first_rows(array, call->counts[i]);
}

/* A forked child would see each later write to shared memory. A result of up to the size that a
 * served run can take from any memory is therefore moved out of it. */
static PyObject *give_own(const struct call *call, const struct results *results, size_t i)
{
    enum { MAX_COPIED_BYTES = 1 << 20 };
    PyObject *result = give_one(call, results, i);
    if (!(call->request.flags & OPKILN_SERVED) || has_output(call->given, i) || !result ||
        !PyArray_CheckExact(result) || PyArray_NBYTES((PyArrayObject *)result) > MAX_COPIED_BYTES)
        return result;
    AUTO_REF PyObject *shared = result;
    return PyArray_NewCopy((PyArrayObject *)shared, NPY_KEEPORDER);
}

static PyObject *give(const struct call *call, const struct results *results)
{
    if (results->n == 1)
        return give_own(call, results, 0);
    AUTO_REF PyObject *tuple = PyTuple_New((Py_ssize_t)results->n);
    for (size_t i = 0; tuple && i < results->n; i++) {
        PyObject *item = give_own(call, results, i);
        if (!item || PyTuple_SetItem(tuple, (Py_ssize_t)i, item) < 0)
            return NULL;
    }
    return Py_XNewRef(tuple);
}

/* Makes the outputs in `wanted`. A compress gets as many rows as `rooms` says. */
static bool allocate(struct call *call, const struct results *results, outputs wanted,
                     const int64_t *rooms)
{
    for (size_t i = 0; i < results->n; i++) {
        const struct operand *result = &results->each[i];
        struct operand rows;
        if (has_output(wanted & results->compressed, i)) {
            operand_copy(&rows, result);
            rows.shape[results->room_axes[i]] = rooms[i];
            result = &rows;
        }
        if (has_output(wanted, i) && !call_allocate(call, i, result))
            return false;
    }
    return true;
}

/* Counting first would cost a pass over the mask, so a compress guesses its room from the last. But
 * spare room along a later axis would leave gaps, so there the first run only counts. */
static int64_t guess_room(const struct operation *self, struct call *call,
                          const struct results *results, size_t i)
{
    if (!has_output(results->compressed, i) || results->room_axes[i] > 0)
        return 0;
    /* No call selects more than it has, though `nonzero` gives a number for each axis. */
    double most = call_n_elems(call) * OPKILN_MAX_RANK;
    int64_t room = (int64_t)Py_MIN((double)self->rooms[i], most) /
                   Py_MAX(row_elems(&results->each[i].tensor), 1);
    return !call->maker.kind || maker_can_shorten(&call->maker)
               ? (int64_t)Py_MIN((double)room, call_n_elems(call))
               : 0;
}

static PyObject *run_guessing(struct operation *self, struct call *call,
                              const struct results *results)
{
    int64_t rooms[MAX_OUTPUTS];
    for (size_t i = 0; i < results->n; i++)
        rooms[i] = guess_room(self, call, results, i);
    use_outputs(call, results->n);
    /* If there is no memory for the guess, the first run only counts. */
    if (!allocate(call, results, ~call->given, rooms)) {
        if (!results->compressed || !PyErr_ExceptionMatches(PyExc_MemoryError))
            return NULL;
        PyErr_Clear();
        if (!allocate(call, results, ~call->given, memset(rooms, 0, sizeof rooms)))
            return NULL;
    }
    for (;;) {
        opkiln_status status = run_request(self, call);
        outputs lacking = lacking_room(call, results, status);
        if (!lacking || (lacking & call->given))
            return check_status(status) ? give(call, results) : NULL;
        if (!allocate(call, results, lacking, call->counts))
            return NULL;
    }
}

__attribute__((noinline)) static PyObject *run_unplanned(struct operation *self, struct call *call)
{
    struct results results;
    if (!call_infer(call, &results))
        return NULL;
    self->request.n_outs = results.n;
    return run_guessing(self, call, &results);
}

static int64_t brief_room(const struct results *results)
{
    return BRIEF_ELEMS / __builtin_popcount(results->compressed);
}

/* A copy of so little costs less than a wrong guess. The outputs share one buffer. */
__attribute__((noinline)) static PyObject *
compress_briefly(struct operation *self, struct call *call, const struct planned_call *planned)
{
    const struct results *results = &planned->results;
    uint64_t kept[BRIEF_ELEMS];
    int64_t room = brief_room(results);
    uint64_t *part = kept;
    for (size_t i = 0; i < results->n; i++) {
        if (has_output(results->compressed, i)) {
            call->tensors[i] =
                (opkiln_tensor)OPKILN_TENSOR(results->each[i].tensor.dtype, part, 1, &room);
            part += room;
        }
    }
    if (!allocate(call, results, ~results->compressed, call->counts))
        return NULL;
    if (opkiln_plan_run(planned->plan, call->values, call->tensors, call->counts) != OPKILN_OK)
        return run_unplanned(self, call);
    if (!allocate(call, results, results->compressed, call->counts))
        return NULL;
    part = kept;
    for (size_t i = 0; i < results->n; i++) {
        const opkiln_tensor *out = &call->tensors[i];
        if (has_output(results->compressed, i)) {
            if (call->counts[i]) /* or a framework's array may have no address */
                memcpy(out->data, part, (size_t)call->counts[i] * opkiln_dtype_size(out->dtype));
            part += room;
        }
    }
    return give(call, results);
}

static bool compresses_to_rank_1(const struct results *results)
{
    for (size_t i = 0; i < results->n; i++)
        if (has_output(results->compressed, i) && results->each[i].tensor.rank != 1)
            return false;
    return true;
}

/* Releasing the GIL costs more than a brief run does, but a wait for the daemon must release it. */
static PyObject *run_planned(struct operation *self, struct call *call,
                             const struct planned_call *planned, bool is_ready)
{
    const struct results *results = &planned->results;
    bool keeps_gil = is_ready && planned->is_brief;
    if (results->compressed & ~call->given)
        return keeps_gil && compresses_to_rank_1(results) ? compress_briefly(self, call, planned)
                                                          : run_guessing(self, call, results);
    for (size_t i = 0; i < results->n; i++)
        if (!has_output(call->given, i) && !call_allocate(call, i, &results->each[i]))
            return NULL;
    const opkiln_plan *plan = planned->plan;
    opkiln_status status =
        keeps_gil ? opkiln_plan_run(plan, call->values, call->tensors, call->counts)
                  : WITHOUT_GIL(opkiln_plan_run_on(plan, call->request.stream, call->values,
                                                   call->tensors, call->counts));
    if (status == OPKILN_STALE_PLAN)
        return run_unplanned(self, call);
    return check_status(status) ? give(call, results) : NULL;
}

/* Describes the outputs that are still to be made, beside those that the caller gave. */
static const opkiln_tensor *describe_outputs(struct call *call, const struct results *results)
{
    for (size_t i = 0; i < results->n; i++)
        if (!has_output(call->given, i))
            call->tensors[i] = results->each[i].tensor;
    return call->tensors;
}

PyObject *operation_describe(struct call *call, describer *describe)
{
    struct results results;
    AUTO_REF PyObject *replies = PyList_New(0);
    if (!replies || !call_infer(call, &results))
        return NULL;
    for (size_t i = 0; i < results.n; i++)
        if (has_output(results.compressed, i))
            results.each[i].shape[results.room_axes[i]] = 2; /* any room that has a stride */
    describe_outputs(call, &results);
    use_outputs(call, results.n);
    return registry_end_call(replies, WITHOUT_GIL(describe(opened_client(), &call->request,
                                                           registry_add_reply, replies)));
}

static bool has_same_settings(const struct planned_call *planned, const struct call *call)
{
    const opkiln_request *request = &call->request;
    return planned->n_inputs == request->n_inputs && planned->threads == request->threads &&
           planned->flags == request->flags && planned->rules == request->rules &&
           planned->given == call->given && planned->n_named == call->n_named;
}

static bool is_ready_for(const struct planned_call *planned, struct call *call,
                         const opkiln_value *values)
{
    return has_same_settings(planned, call) &&
           opkiln_plan_is_ready(planned->plan, values,
                                call->given ? describe_outputs(call, &planned->results) : NULL);
}

/* False unless the library has a plan for the call. */
static bool find_plan(struct planned_call *planned, struct call *call)
{
    opkiln_request request = call->request;
    bool has_all = call->given && call->given == all_outputs(call->n_named);
    request.out = has_all ? call->tensors : NULL;
    request.n_outs = call->n_named ?: request.n_outs;
    opkiln_plan *plan = opkiln_plan_find(opened_client(), &request);
    if (!plan)
        return false;
    opkiln_plan_free(planned->plan);
    planned->plan = plan;
    planned->n_inputs = request.n_inputs;
    planned->threads = request.threads;
    planned->flags = request.flags;
    planned->rules = request.rules;
    planned->given = call->given;
    planned->n_named = call->n_named;
    planned->is_brief = call_is_brief(call);
    memcpy(planned->values, call->values, request.n_inputs * sizeof *call->values);
    struct results *results = &planned->results;
    call_infer_from(call, plan, results);
    bool fits = !call->n_named || call->n_named == results->n;
    bool has_rooms =
        results->compressed && !call->given && planned->is_brief && compresses_to_rank_1(results);
    if (fits && (has_all || !(call->given || results->strided || has_rooms)))
        return true;

    /* That plan is for new row-major outputs. Any others have a plan of their own. */
    for (size_t i = 0; has_rooms && i < results->n; i++)
        if (has_output(results->compressed, i))
            results->each[i].shape[0] = brief_room(results);
    request.out = describe_outputs(call, results);
    request.n_outs = results->n;
    bool is_described = fits && (has_rooms || !(results->compressed & ~call->given));
    planned->plan = is_described ? opkiln_plan_find(opened_client(), &request) : NULL;
    opkiln_plan_free(plan);
    return planned->plan != NULL;
}

static bool is_ready_but_for_scalars(const struct planned_call *planned, struct call *call)
{
    size_t n = call->request.n_inputs;
    if (!planned->plan || planned->n_inputs != n)
        return false;
    opkiln_value values[MAX_INPUTS];
    for (size_t i = 0; i < n; i++) {
        opkiln_value_kind kind = call->values[i].kind;
        bool is_number = kind == OPKILN_VALUE_INT || kind == OPKILN_VALUE_FLOAT;
        values[i] =
            (is_number && kind == planned->values[i].kind ? planned->values : call->values)[i];
    }
    return is_ready_for(planned, call, values);
}

/* A traced call with new scalars can use the last plan, which saves parsing its text twice. To have
 * a last plan, it must ask again: the library plans a request only when it meets it a second time,
 * and find_plan() may make two requests. */
static bool find_or_borrow_plan(struct planned_call *planned, struct call *call)
{
    return find_plan(planned, call) ||
           (call->is_traced && (is_ready_but_for_scalars(planned, call) ||
                                find_plan(planned, call) || find_plan(planned, call)));
}

/* A brief call that has all its outputs needs no description of them, so it can run at once. */
static bool repeat_last(struct operation *self, struct call *call, PyObject **result)
{
    const struct planned_call *last = &self->last;
    opkiln_status status;
    if (self->last_is_in_use || !last->plan || !last->is_brief || call->request.stream ||
        call->given != all_outputs(last->results.n) || !has_same_settings(last, call) ||
        !opkiln_plan_try(last->plan, call->values, call->tensors, call->counts, &status))
        return false;
    self->last_is_in_use = true;
    *result = status == OPKILN_OK || check_status(status) ? give(call, &last->results) : NULL;
    self->last_is_in_use = false;
    return true;
}

/* Inferring and planning a small call cost ten times what running it does, so a call that repeats
 * takes the library's plan for it. Trying the last plan first saves a fifth more. */
__attribute__((noinline)) static PyObject *plan_and_run(struct operation *self, struct call *call)
{
    struct planned_call own, *planned = self->last_is_in_use ? &own : &self->last;
    own.plan = NULL;
    PyObject *result;
    bool is_ready = planned->plan && is_ready_for(planned, call, call->values);
    if (is_ready || find_or_borrow_plan(planned, call)) {
        self->last_is_in_use = true;
        result =
            run_planned(self, call, planned, is_ready || is_ready_for(planned, call, call->values));
        if (planned == &own)
            opkiln_plan_free(own.plan);
        else
            self->last_is_in_use = false;
    } else {
        result = run_unplanned(self, call);
    }
    return result;
}

PyObject *operation_run(struct operation *self, struct call *call)
{
    PyObject *result;
    if (!repeat_last(self, call, &result))
        result = plan_and_run(self, call);
    call_release(call);
    return result;
}

__attribute__((noinline)) PyObject *operation_run_exchanged(struct operation *self,
                                                            struct call *call, PyObject *name)
{
    if (!call_admit(call, self->takes_rules))
        return NULL;
    AUTO_REF PyObject *span = call->is_profiled ? maker_begin_span(&call->maker, name) : NULL;
    if (call->is_profiled && !span)
        return NULL;
    PyObject *result = operation_run(self, call);
    if (span)
        maker_end_span(span);
    if (result && call->given && !call_mark_written(call))
        Py_CLEAR(result);
    return result;
}
