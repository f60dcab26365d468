/* One call of an operator of ATen, on its way from the dispatcher to our kernel or back to
 * PyTorch's. Any thread may make one, with or without the GIL. */
#pragma once

#include "tensor.h"

enum { MAX_ARGUMENTS = 5 };

enum argument_kind {
    ARGUMENT_NONE,
    ARGUMENT_TENSOR, /* also a list of indices that holds one tensor and nothing else */
    ARGUMENT_NUMBER,
    ARGUMENT_AXES,
    ARGUMENT_OTHER,
};

struct argument {
    enum argument_kind kind;
    union {
        struct tensor tensor; /* a gate sets only its handle */
        opkiln_value number;
        struct {
            int64_t n, each[OPKILN_MAX_RANK];
        } axes;
        const char *reason; /* why an ARGUMENT_OTHER is not taken */
    };
};

struct call;

/* Runs a call and returns true, or writes nothing of the caller's and returns call_leave(). */
typedef bool kernel(struct call *call);

struct override {
    const char *label; /* for the profiler: "opkiln::", and then the operator's name in ATen */
    kernel *run;
    const char *op; /* ours, for the kernel to run */
    int64_t n_runs;
};

struct call {
    struct override *override;
    struct argument arguments[MAX_ARGUMENTS];
    int n_arguments;
    int written; /* the argument that the operator writes and returns, or -1 */

    /* A gate sets only the fields above. */
    struct tensor *out;   /* that argument, or NULL */
    struct tensor result; /* otherwise what the kernel made, which the gate then owns */
    int64_t n_elems;      /* of the largest tensor */
    const char *reason;
    void *record; /* the profiler's, from the first run on */
};

/* Whether our kernel has run the call. If not, it is PyTorch's to run or refuse. */
bool call_take(struct call *call);

/* For kernels. Each of the rest returns false if the call is to be left to PyTorch. */

/* The user reads `reason` after "gt.Scalar is left to PyTorch: ". */
static inline bool call_leave(struct call *call, const char *reason)
{
    call->reason = reason;
    return false;
}

/* Leaves the call unless some tensor has `factor` times min_elements. */
bool call_check_size(struct call *call, int factor, const char *reason);

bool call_allocate(struct call *call, struct tensor *tensor, opkiln_dtype dtype,
                   const struct layout *layout);

/* Leaves the call if the output shares storage with the input. PyTorch refuses some such calls,
 * and runs the rest in an order of its own. */
bool call_check_apart(struct call *call, const struct tensor *input);

/* An input of a run: a tensor, or else a number. */
struct input {
    const struct tensor *tensor;
    opkiln_value number;
};

struct input input_of(const struct argument *argument);

struct run {
    const char *op;
    const char *expression; /* in place of `op`; it names the inputs x and y */
    struct input inputs[3];
    size_t n_inputs;
    const opkiln_attr *attr;
    const struct tensor *out;
    int64_t *count;
};

bool call_run(struct call *call, const struct run *run);

/* The dtype of a run's result. */
bool call_infer(struct call *call, const struct run *run, opkiln_dtype *dtype);
