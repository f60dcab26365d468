#include "call.h"

#include "exchange.h"
#include "objects.h"
#include "set.h"
#include "shared.h"
#include "value.h"

#include <stdlib.h>

void call_init(struct call *call, const opkiln_request *request)
{
    call->request = *request;
    call->request.inputs = call->values;
    call->request.count = call->counts;
    call->n_named = 0;
    call->is_traced = false;
    call->given = call->made = call->open_rules = 0;
    call->exchange = NULL;
    call->maker.kind = NULL;
}

bool call_add_input(struct call *call, PyObject *input)
{
    size_t i = call->request.n_inputs++;
    if (i >= MAX_INPUTS || !value_from_object(&call->values[i], &call->inputs[i], input))
        return false;
    call->objects[i] = input;
    if (call->values[i].kind == OPKILN_VALUE_TENSOR && call->inputs[i].exchange)
        call->exchange = call->inputs[i].exchange;
    else if (call->values[i].kind == OPKILN_VALUE_SET)
        call->open_rules |= ((struct set *)input)->open_rules;
    return true;
}

/* The output moves, and with it each input that is a view of it. */
static bool finish_copy_of_out(struct call *call, size_t out, PyObject *array)
{
    bool ok = operand_finish_copy(&call->outs[out], array);
    for (size_t i = 0; ok && i < MAX_INPUTS && i < call->request.n_inputs; i++)
        if (call->values[i].kind == OPKILN_VALUE_TENSOR &&
            operand_is_copy_on_write(&call->inputs[i]))
            ok = operand_from_exchange(&call->inputs[i], call->objects[i]);
    return ok;
}

static bool set_out(struct call *call, size_t i, PyObject *array)
{
    if (!operand_from_object(&call->outs[i], array) ||
        !(operand_is_copy_on_write(&call->outs[i]) ? finish_copy_of_out(call, i, array)
                                                   : call->outs[i].is_writable))
        return false;
    call->arrays[i] = array;
    call->tensors[i] = call->outs[i].tensor;
    return true;
}

bool call_add_out(struct call *call, PyObject *out)
{
    size_t i = call->n_named++;
    if (i >= MAX_OUTPUTS || out == Py_None)
        return i < MAX_OUTPUTS;
    call->given |= 1u << i;
    if (!set_out(call, i, out))
        return false;
    call->exchange = call->outs[i].exchange ?: call->exchange;
    return true;
}

void call_use_kind(struct call *call, PyObject *kind, opkiln_device device)
{
    maker_init(&call->maker, kind, device);
    call->request.stream = device.kind == OPKILN_CPU ? NULL : &call->maker.stream;
}

static PyObject *to_tuple(PyObject *const *objects, uint64_t wanted)
{
    PyObject *tuple = PyTuple_New(__builtin_popcountll(wanted));
    for (Py_ssize_t i = 0; tuple && wanted; wanted &= wanted - 1)
        PyTuple_SetItem(tuple, i++, Py_NewRef(objects[__builtin_ctzll(wanted)]));
    return tuple;
}

/* Whether these operands are all of the call's kind and on its device. The first sets both. */
static bool share_kind(struct call *call, const struct operand *operands, uint64_t wanted)
{
    for (; wanted; wanted &= wanted - 1) {
        const struct operand *operand = &operands[__builtin_ctzll(wanted)];
        opkiln_device device = operand->tensor.device;
        if (!operand->exchange)
            return false;
        if (!call->maker.kind)
            call_use_kind(call, operand->exchange->kind, device);
        if (operand->exchange->kind != call->maker.kind || device.kind != call->maker.device.kind ||
            device.index != call->maker.device.index)
            return false;
    }
    return true;
}

static uint64_t find_tensors(const struct call *call)
{
    uint64_t tensors = 0;
    for (size_t i = 0; i < MAX_INPUTS && i < call->request.n_inputs; i++)
        tensors |= (uint64_t)(call->values[i].kind == OPKILN_VALUE_TENSOR) << i;
    return tensors;
}

bool call_take_kind(struct call *call)
{
    return call->exchange && !(call->request.flags & OPKILN_SERVED) &&
           share_kind(call, call->inputs, find_tensors(call)) &&
           share_kind(call, call->outs, call->given);
}

bool call_take_resources(struct call *call, long threads)
{
    opkiln_request *request = &call->request;
    if (!request->stream) {
        request->threads = threads;
        request->flags |= OPKILN_NO_SPIN;
        return true;
    }
    void *stream;
    if (call->exchange->api ? !exchange_stream(call->exchange, call->maker.device, &stream)
                            : !maker_find_stream(&call->maker, &stream))
        return false;
    maker_use_stream(&call->maker, stream);
    return true;
}

bool call_admit(struct call *call, bool takes_rules)
{
    if (!call_take_kind(call))
        return false;
    AUTO_REF PyObject *inputs = to_tuple(call->objects, find_tensors(call));
    AUTO_REF PyObject *outs = inputs ? to_tuple(call->arrays, call->given) : NULL;
    long threads = outs ? maker_admit(&call->maker, inputs, outs) : 0;
    if (threads == 0)
        return false;
    call->is_profiled = threads < 0;
    if (takes_rules)
        call->request.rules = call->exchange->rules;
    return call_take_resources(call, labs(threads));
}

bool call_mark_written(const struct call *call)
{
    AUTO_REF PyObject *outs = to_tuple(call->arrays, call->given);
    return outs && maker_mark_written(&call->maker, outs);
}

/* The first input that has an element of its own for each of the result's. */
static const struct operand *find_model(const struct call *call, const opkiln_tensor *result)
{
    for (size_t i = 0; i < call->request.n_inputs; i++) {
        const struct operand *input = &call->inputs[i];
        bool is_like = call->values[i].kind == OPKILN_VALUE_TENSOR && input->tensor.strides &&
                       input->tensor.rank == result->rank;
        for (int64_t axis = 0; is_like && axis < result->rank; axis++)
            is_like = input->shape[axis] == result->shape[axis] &&
                      (input->strides[axis] || input->shape[axis] == 1);
        if (is_like)
            return input;
    }
    return NULL;
}

static bool lies_inside(const struct operand *model, int64_t inner, int64_t outer)
{
    int64_t a = labs(model->strides[inner]), b = labs(model->strides[outer]);
    return a < b || (a == b && inner > outer);
}

static void follow_order(struct operand *result, const struct operand *model)
{
    int64_t rank = result->tensor.rank;
    for (int64_t axis = 0; axis < rank; axis++) {
        result->strides[axis] = (int64_t)opkiln_dtype_size(result->tensor.dtype);
        for (int64_t other = 0; other < rank; other++)
            if (result->shape[other] > 1 && lies_inside(model, other, axis))
                result->strides[axis] *= result->shape[other];
    }
}

/* It gets strides only if it is not row-major. */
static void lay_out_result(const struct call *call, struct operand *result)
{
    opkiln_tensor *tensor = &result->tensor;
    const struct operand *model =
        tensor->rank > 1 && !tensor->format ? find_model(call, tensor) : NULL;
    for (int64_t axis = 1; model && axis < tensor->rank; axis++) {
        if (!lies_inside(model, axis, axis - 1)) {
            follow_order(result, model);
            tensor->strides = result->strides;
            return;
        }
    }
}

/* Results as the library describes them. */
struct described {
    size_t n;
    opkiln_tensor tensors[MAX_OUTPUTS];
    int64_t shapes[MAX_OUTPUTS][OPKILN_MAX_RANK];
};

/* Asks for the dtypes and formats of the outputs that the caller gave. */
static void ask_for_outs(const struct call *call, struct described *described)
{
    described->n = MAX_OUTPUTS;
    for (size_t i = 0; i < MAX_OUTPUTS; i++) {
        opkiln_tensor *tensor = &described->tensors[i];
        *tensor = (opkiln_tensor)OPKILN_TENSOR(OPKILN_NO_DTYPE, NULL, 0, NULL);
        if (has_output(call->given, i)) {
            const opkiln_tensor *out = &call->outs[i].tensor;
            tensor->dtype = out->dtype;
            tensor->format = out->format;
            tensor->groups = out->groups;
            memcpy(tensor->reshape_type, out->reshape_type, sizeof tensor->reshape_type);
        }
    }
}

static void take_results(const struct call *call, const struct described *described,
                         struct results *results)
{
    results->n = described->n;
    results->compressed = results->strided = 0;
    for (size_t i = 0; i < results->n; i++) {
        struct operand *result = &results->each[i];
        result->tensor = described->tensors[i];
        result->tensor.shape = result->shape;
        result->is_writable = false;
        result->exchange = NULL;
        memcpy(result->shape, described->shapes[i], (size_t)result->tensor.rank * sizeof(int64_t));
        lay_out_result(call, result);
        for (int axis = 0; axis < result->tensor.rank; axis++) {
            if (result->shape[axis] < 0) {
                results->compressed |= 1u << i;
                results->room_axes[i] = (uint8_t)axis;
            }
        }
        results->strided |= (outputs)(result->tensor.strides != NULL) << i;
    }
}

bool call_infer(const struct call *call, struct results *results)
{
    struct described described;
    ask_for_outs(call, &described);
    opkiln_client *client = get_client();
    if (!client || !check_status(WITHOUT_GIL(opkiln_infer_outputs(
                       client, &call->request, described.tensors, described.shapes, &described.n))))
        return false;
    take_results(call, &described, results);
    if (!call->n_named || call->n_named == results->n)
        return true;
    PyErr_Format(PyExc_ValueError, "the call has %zu output%s, but out has %zu", results->n,
                 results->n == 1 ? "" : "s", call->n_named);
    return false;
}

void call_infer_from(const struct call *call, const opkiln_plan *plan, struct results *results)
{
    struct described described;
    ask_for_outs(call, &described);
    opkiln_plan_infer_outputs(plan, described.tensors, described.shapes, &described.n);
    take_results(call, &described, results);
}

bool call_allocate(struct call *call, size_t i, const struct operand *result)
{
    const opkiln_tensor *tensor = &result->tensor;
    if (!opkiln_format_is_plain(tensor->format))
        return PyErr_Format(PyExc_TypeError, "the result is %s, so out must be an opkiln.Formatted",
                            opkiln_format_name(tensor->format));
    if (has_output(call->made, i))
        Py_CLEAR(call->arrays[i]);
    if (call->maker.kind) {
        call->made |= 1u << i;
        call->arrays[i] = maker_empty(&call->maker, tensor, &call->outs[i]);
        call->tensors[i] = call->outs[i].tensor;
        return call->arrays[i] != NULL;
    }
    PyArray_Descr *descr = dtype_to_numpy(tensor->dtype);
    if (!descr)
        return false;
    int rank = (int)tensor->rank;
    call->made |= 1u << i;
    call->arrays[i] = call->request.flags & OPKILN_SERVED
                          ? shared_array_new(descr, rank, tensor->shape, tensor->strides)
                          : PyArray_NewFromDescr(&PyArray_Type, descr, rank, tensor->shape,
                                                 tensor->strides, NULL, 0, NULL);
    return call->arrays[i] && set_out(call, i, call->arrays[i]);
}

void call_release(struct call *call)
{
    for (; call->made; call->made &= call->made - 1)
        Py_XDECREF(call->arrays[__builtin_ctz(call->made)]);
    if (call->maker.kind)
        maker_fini(&call->maker);
}

double call_n_elems(const struct call *call)
{
    /* Counted from the last axis, these bound the shape that the inputs broadcast to. */
    int64_t extents[OPKILN_MAX_RANK], rank = 0;
    for (size_t i = 0; i < call->request.n_inputs; i++) {
        if (call->values[i].kind != OPKILN_VALUE_TENSOR)
            continue;
        const opkiln_tensor *tensor = &call->inputs[i].tensor;
        for (int64_t k = 0; k < tensor->rank; k++)
            extents[k] = Py_MAX(k < rank ? extents[k] : 1, tensor->shape[tensor->rank - 1 - k]);
        rank = Py_MAX(rank, tensor->rank);
    }
    double n_elems = 1;
    for (int k = 0; k < rank; k++)
        n_elems *= (double)extents[k];
    return n_elems;
}

bool call_is_brief(const struct call *call)
{
    for (size_t i = 0; i < call->request.n_inputs; i++)
        if (call->values[i].kind == OPKILN_VALUE_SET)
            return false;
    /* A launch on a GPU blocks when the stream is full. */
    return call_n_elems(call) <= BRIEF_ELEMS && !(call->request.flags & OPKILN_SERVED) &&
           !call->request.stream;
}
