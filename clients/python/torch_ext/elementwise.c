#include "kernels.h"
#include "layout.h"

#include <limits.h>

/* A promotion goes to the higher of these. */
enum category { BOOLS, INTEGERS, FLOATS };

static enum category category_of(const struct input *input)
{
    if (!input->tensor)
        return input->number.kind == OPKILN_VALUE_BOOL    ? BOOLS
               : input->number.kind == OPKILN_VALUE_FLOAT ? FLOATS
                                                          : INTEGERS;
    opkiln_dtype dtype = input->tensor->dtype;
    return dtype == OPKILN_BOOL ? BOOLS : dtype >= OPKILN_FLOAT16 ? FLOATS : INTEGERS;
}

static bool has_axes(const struct input *input)
{
    return input->tensor && input->tensor->layout.rank;
}

/* PyTorch wraps a number as a tensor of rank 0 in int64 or float64, which still promotes as a
 * number. No exported function tells it from a plain tensor, so this finds where the two differ. */
static bool could_promote_as_number(const struct input *x, const struct input *other)
{
    if (!x->tensor || has_axes(x))
        return false;
    if (x->tensor->dtype == OPKILN_FLOAT64)
        return !has_axes(other) || category_of(other) != FLOATS;
    return x->tensor->dtype == OPKILN_INT64 && !has_axes(other) && other->tensor &&
           other->tensor->dtype != OPKILN_INT64;
}

static bool check_promotion(struct call *call, const struct input *x, const struct input *y)
{
    if (could_promote_as_number(x, y) || could_promote_as_number(y, x))
        return call_leave(call, "a tensor of rank 0 decides the dtype, and may stand for a number");
    bool takes_default = !y->tensor && category_of(y) == FLOATS && category_of(x) != FLOATS;
    return !takes_default || torch.default_dtype() == torch_dtype(OPKILN_FLOAT32) ||
           call_leave(call, "a float takes the default dtype, which is not float32");
}

/* PyTorch converts an operand by copying it, and the result then follows the copy's strides. */
static bool check_keeps_strides(struct call *call, const struct input *x, const struct input *other)
{
    if (!has_axes(x))
        return true;
    bool may_convert = category_of(other) > category_of(x) ||
                       (category_of(other) == category_of(x) && has_axes(other) &&
                        other->tensor->dtype != x->tensor->dtype);
    return !may_convert || layout_is_dense(&x->tensor->layout) ||
           call_leave(call, "an operand is to be promoted, and has gaps in memory");
}

/* The call's operator, on its first arguments. */
static struct run run_of(const struct call *call, size_t n_inputs)
{
    struct run run = { call->override->op, .n_inputs = n_inputs };
    for (size_t i = 0; i < n_inputs; i++)
        run.inputs[i] = input_of(&call->arguments[i]);
    return run;
}

static bool run_into_out(struct call *call, struct run *run)
{
    for (size_t i = 0; i < run->n_inputs; i++) {
        const struct tensor *input = run->inputs[i].tensor;
        if (input && !tensor_is_same(input, call->out) && !call_check_apart(call, input))
            return false;
    }
    run->out = call->out;
    return call_run(call, run);
}

static bool run_into_new(struct call *call, struct run *run, opkiln_dtype dtype)
{
    static const struct layout of_number;
    const struct layout *operands[MAX_OPERANDS];
    struct layout layout;
    for (size_t i = 0; i < run->n_inputs; i++)
        operands[i] = run->inputs[i].tensor ? &run->inputs[i].tensor->layout : &of_number;
    if (!layout_of_result(&layout, operands, (int)run->n_inputs))
        return call_leave(call, "the shapes do not broadcast");
    run->out = &call->result;
    return call_allocate(call, &call->result, dtype, &layout) && call_run(call, run);
}

bool kernel_compare(struct call *call)
{
    struct run run = run_of(call, 2);
    const struct input *x = &run.inputs[0], *y = &run.inputs[1];
    if (!check_promotion(call, x, y))
        return false;
    if (call->out)
        return run_into_out(call, &run);
    return check_keeps_strides(call, x, y) && check_keeps_strides(call, y, x) &&
           run_into_new(call, &run, OPKILN_BOOL);
}

static bool has_whole_rows(const struct layout *layout)
{
    return layout->rank && layout->shape[layout->rank - 1] > 1 &&
           layout->strides[layout->rank - 1] == 1;
}

/* PyTorch has vector code for masks that lie alike, and for the rows of others. */
static bool check_logic_gains(struct call *call, const struct layout *x, const struct layout *y)
{
    if (layout_is_same(x, y) && layout_is_dense(x))
        return call_check_size(call, INT_MAX, "PyTorch is as fast on masks that lie alike");
    return !has_whole_rows(x) || !has_whole_rows(y) ||
           call_check_size(call, 8, "on whole rows, it needs 8 times min_elements to gain");
}

bool kernel_logic(struct call *call)
{
    struct run run = run_of(call, (size_t)call->n_arguments);
    for (int i = 0; i < call->n_arguments; i++)
        if (!check_is_mask(call, &call->arguments[i].tensor))
            return false;
    if (!check_logic_gains(call, &call->arguments[0].tensor.layout,
                           &call->arguments[call->n_arguments - 1].tensor.layout))
        return false;
    return call->out ? run_into_out(call, &run) : run_into_new(call, &run, OPKILN_BOOL);
}

bool kernel_where(struct call *call)
{
    struct run run = run_of(call, 3);
    const struct input *x = &run.inputs[1], *y = &run.inputs[2];
    if (!check_is_mask(call, &call->arguments[0].tensor) || !check_promotion(call, x, y))
        return false;
    if (call->out)
        return run_into_out(call, &run);
    opkiln_dtype dtype = call->arguments[1].tensor.dtype;
    return check_keeps_strides(call, x, y) && check_keeps_strides(call, y, x) &&
           (dtype == call->arguments[2].tensor.dtype || call_infer(call, &run, &dtype)) &&
           run_into_new(call, &run, dtype);
}

/* PyTorch compares with each member or sorts them, by their number. The two ways can differ. */
static bool depends_on_method(const struct input *x, const struct input *members,
                              bool assumes_unique)
{
    if (!members->tensor)
        return false;
    bool promotes_exactly = category_of(x) == INTEGERS && category_of(members) == INTEGERS &&
                            has_axes(x) && has_axes(members);
    return assumes_unique || !layout_is_contiguous(&members->tensor->layout) ||
           (members->tensor->dtype != x->tensor->dtype && !promotes_exactly);
}

bool kernel_isin(struct call *call)
{
    struct run run = run_of(call, 2);
    const struct input *x = &run.inputs[0], *members = &run.inputs[1];
    run.attr = &(opkiln_attr){ "invert", call->arguments[3].number };
    if (category_of(x) == BOOLS || category_of(members) == BOOLS)
        return call_leave(call, "PyTorch refuses isin of bools");
    if (depends_on_method(x, members, call->arguments[2].number.as.i))
        return call_leave(call, "the result could depend on the method that PyTorch picks");
    if (!check_promotion(call, x, members))
        return false;
    if (call->out)
        return check_is_mask(call, call->out) && run_into_out(call, &run);
    struct layout layout = call->arguments[0].tensor.layout;
    layout_make_contiguous(&layout);
    run.out = &call->result;
    return call_allocate(call, &call->result, OPKILN_BOOL, &layout) && call_run(call, &run);
}

/* PyTorch fills with a tensor's item, so it refuses one that the dtype of `x` cannot hold. */
static bool read_item(struct call *call, struct input *value)
{
    enum category category = category_of(value);
    torch_handle handle = value->tensor->handle;
    opkiln_value *number = &value->number;
    if (has_axes(value) || (category == FLOATS ? torch.item_float64(handle, &number->as.f)
                                               : torch.item_int64(handle, &number->as.i)))
        return call_leave(call, "the value is a tensor with axes");
    number->kind = category == FLOATS     ? OPKILN_VALUE_FLOAT
                   : category == INTEGERS ? OPKILN_VALUE_INT
                                          : OPKILN_VALUE_BOOL;
    value->tensor = NULL;
    return true;
}

bool kernel_fill(struct call *call)
{
    struct run run = run_of(call, 3);
    return check_is_mask(call, &call->arguments[1].tensor) &&
           (!run.inputs[2].tensor || read_item(call, &run.inputs[2])) && run_into_out(call, &run);
}
