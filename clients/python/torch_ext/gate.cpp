#include "gate.h"

#include <algorithm>
#include <utility>

static void set_number(argument &to, opkiln_value number)
{
    to.kind = ARGUMENT_NUMBER;
    to.number = number;
}

static void set_other(argument &to, const char *reason)
{
    to.kind = ARGUMENT_OTHER;
    to.reason = reason;
}

static const char *const unknown_number = "a number is complex, or does not fit in int64";

void read_argument(argument &to, const Tensor &tensor)
{
    to.kind = ARGUMENT_TENSOR;
    to.tensor.handle = const_cast<Tensor *>(&tensor);
}

static const Tensor &as_tensor(const IValue &value)
{
    return reinterpret_cast<const Tensor &>(value);
}

void read_argument(argument &to, const Scalar &scalar)
{
    switch (scalar.tag) {
    case Scalar::DOUBLE:
        return set_number(to, opkiln_float(scalar.f));
    case Scalar::INT:
        return set_number(to, opkiln_int(scalar.i));
    case Scalar::BOOL:
        return set_number(to, opkiln_bool(scalar.i));
    default:
        return set_other(to, unknown_number);
    }
}

void read_argument(argument &to, const List &indices)
{
    const std::vector<IValue> &items = indices.impl->items;
    if (items.size() == 1 && items[0].tag == IValue::TENSOR)
        read_argument(to, as_tensor(items[0]));
    else
        set_other(to, "the index is not one mask of the first axes");
}

void read_argument(argument &to, bool flag)
{
    set_number(to, opkiln_bool(flag));
}

void read_argument(argument &to, int64_t axis)
{
    set_number(to, opkiln_int(axis));
}

/* False if there is no room for them. */
static bool start_axes(argument &to, std::size_t n)
{
    if (n > OPKILN_MAX_RANK) {
        set_other(to, "more than 16 axes are named");
        return false;
    }
    to.kind = ARGUMENT_AXES;
    to.axes.n = static_cast<int64_t>(n);
    return true;
}

void read_argument(argument &to, Ints axes)
{
    if (start_axes(to, axes.size))
        std::copy_n(axes.data, axes.size, to.axes.each);
}

void read_argument(argument &to, OptionalInts axes)
{
    to.kind = ARGUMENT_NONE;
    if (axes)
        read_argument(to, *axes);
}

void read_argument(argument &to, OptionalDtype dtype)
{
    to.kind = ARGUMENT_NONE;
    if (dtype)
        set_number(to, opkiln_int(*dtype));
}

/* A list holds axes or indices. An empty one is read as axes. */
static void read_boxed_list(argument &to, const List &list)
{
    const std::vector<IValue> &items = list.impl->items;
    auto is_axis = [](const IValue &item) { return item.tag == IValue::INT; };
    if (!std::all_of(items.begin(), items.end(), is_axis))
        read_argument(to, list);
    else if (start_axes(to, items.size()))
        std::transform(items.begin(), items.end(), to.axes.each,
                       [](const IValue &item) { return item.i; });
}

static void read_boxed(argument &to, const IValue &value)
{
    switch (value.tag) {
    case IValue::NONE:
        to.kind = ARGUMENT_NONE;
        return;
    case IValue::TENSOR:
        return read_argument(to, as_tensor(value));
    case IValue::DOUBLE:
        return set_number(to, opkiln_float(value.f));
    case IValue::INT:
        return read_argument(to, value.i);
    case IValue::BOOL:
        return read_argument(to, value.b);
    case IValue::LIST:
        return read_boxed_list(to, List{ static_cast<const ListImpl *>(value.pointer) });
    default:
        return set_other(to, unknown_number);
    }
}

bool gate_offer(Gate &gate, call &made)
{
    made.override = &gate.override;
    made.n_arguments = gate.n_arguments;
    made.written = gate.written;
    return call_take(&made);
}

/* What an undefined tensor points at. It has no count of references. */
static void *undefined_impl()
{
    torch_handle handle;
    torch.new_uninitialized_tensor(&handle);
    void *impl = static_cast<Tensor *>(handle)->impl;
    torch.delete_tensor_object(handle);
    return impl;
}

void *gate_take_result(call &made)
{
    void *impl = std::exchange(static_cast<Tensor *>(made.result.handle)->impl, undefined_impl());
    tensor_fini(&made.result);
    return impl;
}

/* Only PyTorch knows how to drop a reference, so the value moves into an IValue that it deletes. */
static void destroy(const IValue &value)
{
    torch_handle handle;
    if ((value.tag != IValue::TENSOR && value.tag != IValue::LIST) ||
        torch.int64_to_ivalue(0, &handle))
        return;
    *static_cast<IValue *>(handle) = value;
    torch.delete_c10_value_object(handle);
}

bool gate_offer_boxed(Gate &gate, Stack &stack)
{
    int64_t threshold = gate_threshold();
    auto first = stack.end() - gate.n_arguments;
    auto is_large_tensor = [=](const IValue &value) {
        return value.tag == IValue::TENSOR && is_large(as_tensor(value), threshold);
    };
    if (threshold < 0 || std::none_of(first, stack.end(), is_large_tensor))
        return false;
    call made;
    for (int i = 0; i < gate.n_arguments; i++)
        read_boxed(made.arguments[i], first[i]);
    if (!gate_offer(gate, made))
        return false;

    IValue result = { { made.out ? first[gate.written].pointer : gate_take_result(made) },
                      IValue::TENSOR };
    for (int i = 0; i < gate.n_arguments; i++)
        if (i != gate.written)
            destroy(first[i]);
    *first = result;
    stack.erase(first + 1, stack.end());
    return true;
}
