/* The operators of ATen that we take. Each signature must be the one in PyTorch's
 * ATen/ops/NAME_ops.h, in the types of abi.h. */
#include "gate.h"

extern "C" {
#include "kernels.h"
}

#include <iterator>

using In = const Tensor &;
using Out = Tensor &;
using Number = const Scalar &;

#define GATE(name, Signature, run, op)                                                             \
    GateFor<__COUNTER__, Signature>::make("opkiln::" name, run, op)

#define COMPARISON(name, op)                                                                       \
    GATE(name ".Scalar", Tensor(In, Number), kernel_compare, op),                                  \
        GATE(name ".Tensor", Tensor(In, In), kernel_compare, op),                                  \
        GATE(name ".Scalar_out", Out(In, Number, Out), kernel_compare, op),                        \
        GATE(name ".Tensor_out", Out(In, In, Out), kernel_compare, op),                            \
        GATE(name "_.Scalar", Out(Out, Number), kernel_compare, op),                               \
        GATE(name "_.Tensor", Out(Out, In), kernel_compare, op)

#define LOGIC(name, op)                                                                            \
    GATE("bitwise_" name ".Tensor", Tensor(In, In), kernel_logic, op),                             \
        GATE("bitwise_" name "_.Tensor", Out(Out, In), kernel_logic, op),                          \
        GATE("logical_" name, Tensor(In, In), kernel_logic, op),                                   \
        GATE("logical_" name "_", Out(Out, In), kernel_logic, op)

#define ANY_OR_ALL(name)                                                                           \
    GATE(name, Tensor(In), kernel_any_all, name),                                                  \
        GATE(name ".dim", Tensor(In, int64_t, bool), kernel_any_all, name),                        \
        GATE(name ".dims", Tensor(In, OptionalInts, bool), kernel_any_all, name)

/* Many other operators end in these. `masked_fill` and `masked_scatter` are a clone and then the
 * in-place form, and `x[mask] = 0` is `masked_fill_`. `isin.Tensor_Tensor_out` is left out:
 * `isin(2, x)` calls it with a wrapped number, and promotes that by the method that it picks. */
static Gate *const gates[] = {
    COMPARISON("eq", "Equal"),
    COMPARISON("ne", "NotEqual"),
    COMPARISON("gt", "Greater"),
    COMPARISON("ge", "GreaterEqual"),
    COMPARISON("lt", "Less"),
    COMPARISON("le", "LessEqual"),

    LOGIC("and", "LogicalAnd"),
    LOGIC("or", "LogicalOr"),
    LOGIC("xor", "LogicalXor"),
    GATE("bitwise_not", Tensor(In), kernel_logic, "LogicalNot"),
    GATE("bitwise_not_", Out(Out), kernel_logic, "LogicalNot"),
    GATE("logical_not", Tensor(In), kernel_logic, "LogicalNot"),
    GATE("logical_not_", Out(Out), kernel_logic, "LogicalNot"),

    GATE("where.self", Tensor(In, In, In), kernel_where, "Select"),
    GATE("where.self_out", Out(In, In, In, Out), kernel_where, "Select"),
    GATE("isin.Tensor_Tensor", Tensor(In, In, bool, bool), kernel_isin, "IsIn"),
    GATE("isin.Tensor_Scalar", Tensor(In, Number, bool, bool), kernel_isin, "IsIn"),
    GATE("isin.Tensor_Scalar_out", Out(In, Number, bool, bool, Out), kernel_isin, "IsIn"),
    GATE("masked_fill_.Scalar", Out(Out, In, Number), kernel_fill, "MaskedFill"),
    GATE("masked_fill_.Tensor", Out(Out, In, In), kernel_fill, "MaskedFill"),

    GATE("masked_select", Tensor(In, In), kernel_select, nullptr),
    GATE("masked_scatter_", Out(Out, In, In), kernel_scatter, nullptr),
    GATE("nonzero", Tensor(In), kernel_nonzero, nullptr),
    GATE("index.Tensor", Tensor(In, const List &), kernel_index, nullptr),
    GATE("_index_put_impl_", Out(Out, const List &, In, bool, bool), kernel_index_put, nullptr),

    ANY_OR_ALL("any"),
    ANY_OR_ALL("all"),
    GATE("count_nonzero.dim_IntList", Tensor(In, Ints), kernel_count, "count"),
    GATE("sum.dim_IntList", Tensor(In, OptionalInts, bool, OptionalDtype), kernel_sum, "count"),
};

Gate *gate_at(std::size_t index)
{
    return index < std::size(gates) ? gates[index] : nullptr;
}

struct override *gates_override(std::size_t index)
{
    Gate *gate = gate_at(index);
    return gate ? &gate->override : nullptr;
}
