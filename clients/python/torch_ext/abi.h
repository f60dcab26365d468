/* The few types of PyTorch's C++ ABI that a kernel must know, as they lie in memory from version
 * 2.10 to 2.14. docs/architecture.md says why the stable ABI cannot serve. Before
 * opkiln/torch/_switch.py admits another version, compare these with its headers.
 *
 * A type has a destructor here if PyTorch's has one, because that decides how it is passed. */
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace abi_of_torch
{

/* NOLINTBEGIN(modernize-use-equals-default, performance-trivially-destructible) */

/* at::Tensor. Only PyTorch ever drops the reference. */
struct Tensor {
    void *impl;
    ~Tensor()
    {
    }
};

/* c10::Scalar */
struct Scalar {
    enum Tag : int { DOUBLE = 0, INT = 1, BOOL = 4 } tag;
    union alignas(16) {
        double f;
        int64_t i;
    };
};

/* c10::IValue. A copy of this holds no reference of its own. */
struct IValue {
    union {
        void *pointer; /* as a Tensor holds it, or a List */
        double f;
        int64_t i;
        bool b;
    };
    enum Tag : uint32_t { NONE = 0, TENSOR = 1, DOUBLE = 3, INT = 5, BOOL = 10, LIST = 14 } tag;
};

using Stack = std::vector<IValue>;

/* c10::detail::ListImpl, up to its items. */
struct ListImpl {
    void *virtual_table;
    uint64_t reference_counts;
    std::vector<IValue> items;
};

/* c10::List */
struct List {
    const ListImpl *impl;
};

/* c10::IntArrayRef and c10::OptionalIntArrayRef */
struct Ints {
    const int64_t *data;
    std::size_t size;
};
using OptionalInts = std::optional<Ints>;

using OptionalDtype = std::optional<int8_t>;
using DispatchKey = uint16_t;
using DispatchKeySet = uint64_t;

/* c10::OperatorHandle */
struct OperatorHandle {
    void *entry; /* an OperatorDef, which starts with its c10::impl::OperatorEntry */
    void *iterator;
    ~OperatorHandle()
    {
    }
};

using BoxedFunction = void(void *functor, const OperatorHandle &, DispatchKeySet, Stack *);

/* c10::KernelFunction. The unboxed function takes the functor, the keys and then the arguments. */
struct KernelFunction {
    void *functor;
    BoxedFunction *boxed;
    void *unboxed, *symbolic_unboxed, *tokens;
    ~KernelFunction()
    {
    }
};

/* Room for a result that starts with a T, and that is never destroyed. */
template <class T> struct Kept {
    T first;
    char rest[256];
    ~Kept()
    {
    }
};

/* NOLINTEND(modernize-use-equals-default, performance-trivially-destructible) */

} // namespace abi_of_torch
