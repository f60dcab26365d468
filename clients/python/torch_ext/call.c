#include "call.h"

#include "layout.h"
#include "switch.h"

#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

enum { MAX_THREADS = 256, REST_SECONDS = 10 };

int64_t gate_min_elements = -1;

static _Atomic int64_t min_elements;
static atomic_bool explains;
static listener *listen;
static opkiln_client *client;

/* After a failure. Starting a daemon at every call would be far slower than PyTorch. */
static _Atomic int64_t rest_until_seconds;

const char *override_name(const struct override *override)
{
    return override->label + sizeof "opkiln::" - 1;
}

const char *opkiln_torch_install(void *library, listener *given)
{
    static char message[512];
    const char *missing = symbols_find(library);
    if (missing) {
        snprintf(message, sizeof message, "it lacks the symbol %s", missing);
        return message;
    }
    if (!client && opkiln_open(NULL, &client) != OPKILN_OK)
        return opkiln_last_error();
    listen = given;
    return gates_install();
}

void opkiln_torch_switch(int64_t min, bool explain)
{
    min_elements = min;
    explains = explain;
    /* To say that a call is too small, it must get past the gate. */
    __atomic_store_n(&gate_min_elements, explain && min > 0 ? 0 : min, __ATOMIC_RELEASE);
}

const char *opkiln_torch_operator(size_t index, int64_t *n_runs)
{
    struct override *override = gates_override(index);
    if (!override)
        return NULL;
    *n_runs = __atomic_load_n(&override->n_runs, __ATOMIC_RELAXED);
    return override_name(override);
}

bool call_check_size(struct call *call, int factor, const char *reason)
{
    return call->n_elems / factor >= min_elements || call_leave(call, reason);
}

static int64_t now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec;
}

static bool read_arguments(struct call *call)
{
    /* The output comes first, since its data moves if it is a lazy clone. */
    const char *reason = call->out ? tensor_read(call->out, call->out->handle, true) : NULL;
    call->n_elems = 0;
    for (int i = 0; i < call->n_arguments && !reason; i++) {
        struct argument *each = &call->arguments[i];
        if (each->kind == ARGUMENT_OTHER)
            reason = each->reason;
        if (each->kind != ARGUMENT_TENSOR)
            continue;
        if (i != call->written)
            reason = tensor_read(&each->tensor, each->tensor.handle, false);
        if (reason)
            break;
        int64_t n_elems = layout_n_elems(&each->tensor.layout);
        if (n_elems > call->n_elems)
            call->n_elems = n_elems;
    }
    return reason ? call_leave(call, reason)
                  : call_check_size(call, 1, "each tensor has fewer than min_elements elements");
}

bool call_take(struct call *call)
{
    call->out = call->written < 0 ? NULL : &call->arguments[call->written].tensor;
    call->result.handle = NULL;
    call->record = NULL;
    bool is_taken = read_arguments(call) && call->override->run(call);
    if (call->record)
        torch.record_function_end(call->record);
    if (is_taken) {
        __atomic_fetch_add(&call->override->n_runs, 1, __ATOMIC_RELAXED);
        return true;
    }
    tensor_fini(&call->result);
    if (explains)
        listen(override_name(call->override), call->reason, false);
    return false;
}

bool call_allocate(struct call *call, struct tensor *tensor, opkiln_dtype dtype,
                   const struct layout *layout)
{
    return tensor_init(tensor, dtype, layout) ||
           call_leave(call, "there is no memory for a result");
}

bool call_check_apart(struct call *call, const struct tensor *input)
{
    return input->storage != call->out->storage ||
           call_leave(call, "the output shares its storage with another operand");
}

struct input input_of(const struct argument *argument)
{
    return argument->kind == ARGUMENT_TENSOR ? (struct input){ &argument->tensor }
                                             : (struct input){ .number = argument->number };
}

/* A tensor as libopkiln takes it. */
struct described {
    opkiln_tensor tensor;
    int64_t strides_bytes[OPKILN_MAX_RANK];
};

static const opkiln_tensor *describe(struct described *to, const struct tensor *from)
{
    const struct layout *layout = &from->layout;
    uint64_t size = opkiln_dtype_size(from->dtype);
    /* Unsigned, since the stride of an axis with one element may be anything. */
    for (int64_t axis = 0; axis < layout->rank; axis++)
        to->strides_bytes[axis] = (int64_t)((uint64_t)layout->strides[axis] * size);
    to->tensor = (opkiln_tensor)OPKILN_TENSOR(from->dtype, from->data, layout->rank, layout->shape);
    to->tensor.strides = to->strides_bytes;
    return &to->tensor;
}

struct request {
    opkiln_request request;
    opkiln_value inputs[MAX_OPERANDS];
    struct described tensors[MAX_OPERANDS], out;
};

static const opkiln_request *make_request(struct request *made, const struct run *run)
{
    static const char *const names[] = { "x", "y" };
    for (size_t i = 0; i < run->n_inputs; i++) {
        const struct input *input = &run->inputs[i];
        made->inputs[i] = input->tensor
                              ? opkiln_tensor_value(describe(&made->tensors[i], input->tensor))
                              : input->number;
    }
    uint32_t n_threads = 1;
    torch.get_num_threads(&n_threads);
    made->request = (opkiln_request){
        .struct_size = sizeof(opkiln_request),
        .flags = OPKILN_NO_SPIN,
        .op = run->op,
        .inputs = made->inputs,
        .n_inputs = run->n_inputs,
        .out = run->out ? describe(&made->out, run->out) : NULL,
        .attrs = run->attr,
        .n_attrs = run->attr != NULL,
        .rules = OPKILN_RULES_TORCH,
        .expression = run->expression,
        .names = run->expression ? names : NULL,
        .count = run->count,
        .threads = n_threads < MAX_THREADS ? n_threads : MAX_THREADS,
    };
    return &made->request;
}

static bool check_is_rested(struct call *call)
{
    int64_t until = rest_until_seconds;
    return !until || now_seconds() >= until ||
           call_leave(call, "opkiln has failed within the last 10 seconds");
}

static bool check_status(struct call *call, opkiln_status status)
{
    switch (status) {
    case OPKILN_OK:
        return true;
    case OPKILN_INVALID_ARGUMENT:
    case OPKILN_INVALID_DTYPE:
    case OPKILN_INVALID_SHAPE:
    case OPKILN_INVALID_BUFFER:
    case OPKILN_LIMIT_EXCEEDED:
        break;
    default:
        if (!atomic_exchange(&rest_until_seconds, now_seconds() + REST_SECONDS))
            listen(override_name(call->override), opkiln_last_error(), true);
    }
    return call_leave(call, opkiln_last_error());
}

bool call_run(struct call *call, const struct run *run)
{
    struct request request;
    if (!check_is_rested(call))
        return false;
    if (!call->record)
        torch.record_function_start(call->override->label, NULL, NULL, 0, &call->record);
    return check_status(call, opkiln_run(client, make_request(&request, run)));
}

bool call_infer(struct call *call, const struct run *run, opkiln_dtype *dtype)
{
    struct request request;
    int64_t shape[OPKILN_MAX_RANK];
    opkiln_tensor result = OPKILN_TENSOR(OPKILN_NO_DTYPE, NULL, 0, NULL);
    if (!check_is_rested(call) ||
        !check_status(call, opkiln_infer(client, make_request(&request, run), &result, shape)))
        return false;
    *dtype = result.dtype;
    return true;
}
