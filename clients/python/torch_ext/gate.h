/* A gate stands in the dispatcher in place of one of PyTorch's CPU kernels. It offers each large
 * call to our kernel, and passes on the rest as they came. This header is C++. */
#pragma once

#include "abi.h"

extern "C" {
#include "call.h"
#include "switch.h"
}

#include <cstddef>
#include <type_traits>

using namespace abi_of_torch;

struct Gate {
    struct override override;
    BoxedFunction *boxed;
    void *unboxed;
    int n_arguments, written;

    /* PyTorch's own, which are set before the gate is installed. */
    BoxedFunction *original_boxed;
    void *original_unboxed;
};

/* operators.cpp. NULL past the last. */
Gate *gate_at(std::size_t index);

/* The rest is in gate.cpp. */

void read_argument(argument &to, const Tensor &tensor);
void read_argument(argument &to, const Scalar &scalar);
void read_argument(argument &to, const List &indices);
void read_argument(argument &to, bool flag);
void read_argument(argument &to, int64_t axis);
void read_argument(argument &to, Ints axes);
void read_argument(argument &to, OptionalInts axes);
void read_argument(argument &to, OptionalDtype dtype);

/* Gives a call whose arguments have been read to our kernel. */
bool gate_offer(Gate &gate, call &made);

/* Takes the reference of a call's result. */
void *gate_take_result(call &made);

/* Whether our kernel has run the call on the stack, and has left the result in its place. */
bool gate_offer_boxed(Gate &gate, Stack &stack);

inline int64_t gate_threshold()
{
    return __atomic_load_n(&gate_min_elements, __ATOMIC_ACQUIRE);
}

template <class T> bool is_large(const T &value, int64_t threshold)
{
    int64_t n_elems = -1;
    if constexpr (std::is_same_v<T, Tensor>)
        torch.get_numel(const_cast<Tensor *>(&value), &n_elems);
    return n_elems >= threshold;
}

/* The functions of one gate. The dispatcher hands them nothing of ours, so each operator needs
 * functions of its own, which `Number` keeps apart. */
template <int Number, class Signature> struct GateFor;

template <int Number, class Result, class... Arguments>
struct GateFor<Number, Result(Arguments...)> {
    static inline Gate gate;

    static constexpr int find_written()
    {
        int place = 0;
        return ((std::is_same_v<Arguments, Tensor &> || (place++, false)) || ...) ? place : -1;
    }

    static Result unboxed(void *functor, DispatchKeySet keys, Arguments... arguments)
    {
        int64_t threshold = gate_threshold();
        if (threshold >= 0 && (is_large(arguments, threshold) || ...)) {
            call made;
            argument *next = made.arguments;
            (read_argument(*next++, arguments), ...);
            if (gate_offer(gate, made)) {
                if constexpr (std::is_reference_v<Result>)
                    return *static_cast<Tensor *>(made.out->handle);
                else
                    return Tensor{ gate_take_result(made) };
            }
        }
        auto *original = reinterpret_cast<decltype(unboxed) *>(gate.original_unboxed);
        return original(functor, keys, arguments...);
    }

    static void boxed(void *functor, const OperatorHandle &op, DispatchKeySet keys, Stack *stack)
    {
        if (!gate_offer_boxed(gate, *stack))
            gate.original_boxed(functor, op, keys, stack);
    }

    static Gate *make(const char *label, kernel *run, const char *op) noexcept
    {
        static_assert(sizeof...(Arguments) <= MAX_ARGUMENTS);
        gate = { { label, run, op },
                 boxed,
                 reinterpret_cast<void *>(unboxed),
                 sizeof...(Arguments),
                 find_written() };
        return &gate;
    }
};
