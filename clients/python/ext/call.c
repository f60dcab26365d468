#include "call.h"

#include "objects.h"
#include "shared.h"

#include <stdlib.h>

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

bool call_infer(const struct call *call, struct operand *result)
{
    const opkiln_tensor *out = call->request.out;
    opkiln_tensor *tensor = &result->tensor;
    operand_init(result, out ? out->dtype : OPKILN_NO_DTYPE, 0);
    if (out) {
        tensor->format = out->format;
        memcpy(tensor->reshape_type, out->reshape_type, sizeof tensor->reshape_type);
    }
    opkiln_client *client = get_client();
    if (!client ||
        !check_status(WITHOUT_GIL(opkiln_infer(client, &call->request, tensor, result->shape))))
        return false;
    lay_out_result(call, result);
    return true;
}

void call_infer_from(const struct call *call, const opkiln_plan *plan, struct operand *result)
{
    operand_init(result, OPKILN_NO_DTYPE, 0);
    opkiln_plan_infer(plan, &result->tensor, result->shape);
    lay_out_result(call, result);
}

PyObject *call_allocate(struct call *call, const struct operand *result)
{
    const opkiln_tensor *tensor = &result->tensor;
    if (tensor->format > OPKILN_NCHW)
        return PyErr_Format(PyExc_TypeError, "the result is %s, so out must be an opkiln.Formatted",
                            opkiln_format_name(tensor->format));
    PyArray_Descr *descr = dtype_to_numpy(tensor->dtype);
    if (!descr)
        return NULL;
    int rank = (int)tensor->rank;
    PyObject *array = call->request.flags & OPKILN_SERVED
                          ? shared_array_new(descr, rank, tensor->shape, tensor->strides)
                          : PyArray_NewFromDescr(&PyArray_Type, descr, rank, tensor->shape,
                                                 tensor->strides, NULL, 0, NULL);
    if (array && operand_from_object(&call->out, array))
        call->request.out = &call->out.tensor;
    return array;
}

bool call_is_brief(const struct call *call)
{
    /* Counted from the last axis, these bound the shape that the inputs broadcast to. */
    int64_t extents[OPKILN_MAX_RANK], rank = 0;
    for (size_t i = 0; i < call->request.n_inputs; i++) {
        if (call->values[i].kind == OPKILN_VALUE_SET)
            return false;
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
    return n_elems <= BRIEF_ELEMS && !(call->request.flags & OPKILN_SERVED);
}
