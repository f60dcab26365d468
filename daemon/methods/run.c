/* Served execution. */
#include "daemon/methods/methods.h"

#include "base/system.h"
#include "daemon/methods/served_request.h"
#include "daemon/sched/offload.h"
#include "proto/interface.h"
#include "proto/tensor_json.h"

#include <inttypes.h>

/* A run this small takes about as long as the hop to another thread and back, so it stays on the
 * loop. Each strided element may touch a page of its own, which is why there are far fewer. */
enum { MAX_LOOP_ELEMS = 32 << 10, MAX_SCATTERED_LOOP_ELEMS = 1 << 10 };

enum { MAX_TIMEOUT_MS = INT_MAX };

struct run_call {
    struct call *call;
    struct served_request served;
    struct launch_limits limits;
    struct jit_waiter waiter;
    struct kernel *kernel;
    char *inline_out;
    struct offload offload;
    bool ok;
    int64_t n_true;
    struct error err;
};

static void run_free(struct run_call *run)
{
    served_request_fini(&run->served);
    kernel_unref(run->kernel);
    free(run->inline_out);
    free(run);
}

static void refuse(struct run_call *run, struct error err)
{
    struct call *call = run->call;
    bool lacks_room = err.code == ERR_SHAPE && plan_compresses(&run->served.plan);
    request_fail(&run->served.request, NULL, &err);
    if (lacks_room && run->inline_out && !run->served.request.has_outs)
        error_append(&err,
                     ", as at most %d bytes come back inline; give an 'out' in a registered buffer",
                     MAX_INLINE_BYTES);
    struct text *reply = call_error(call, &err);
    if (lacks_room)
        json_put_int(reply, "count", run->n_true);
    run_free(run);
    call_finish(call);
}

static void finish(struct run_call *run, const struct error *err)
{
    struct call *call = run->call;
    if (err) {
        refuse(run, *err);
        return;
    }
    service_of(call)->n_runs++;
    struct text *reply = call_reply(call);
    struct view out = *run->served.plan.outputs[0].view;
    if (plan_compresses(&run->served.plan)) {
        json_put_int(reply, "count", run->n_true);
        struct error cannot_fail;
        out.shape.extents[0] = run->n_true;
        view_init(&out, out.dtype, out.shape.rank, out.shape.extents, NULL, &cannot_fail);
    }
    out.data = run->inline_out;
    if (run->inline_out)
        tensor_write_inline(reply, "out", &out);
    run_free(run);
    call_finish(call);
}

static void execute(struct offload *offload)
{
    struct run_call *run = CONTAINER_OF(offload, struct run_call, offload);
    struct addresses addresses;
    addresses_init(&addresses, &run->served.request);
    if (run->inline_out)
        addresses.outs[0] = run->inline_out;
    run->ok = launch_may_continue(&run->limits, &run->err) && /* it may have had a long wait */
              launch_run(&run->served.launch, run->kernel, &addresses, &run->limits, &run->n_true,
                         &run->err);
}

static void on_executed(struct offload *offload)
{
    struct run_call *run = CONTAINER_OF(offload, struct run_call, offload);
    finish(run, run->ok ? NULL : &run->err);
}

static bool is_compact(const struct view *view)
{
    return view->span.high - view->span.low <= MAX_LOOP_ELEMS * (int64_t)sizeof(int64_t);
}

/* Elements, or what else there is more of: members, which cost several elements each, or the
 * padding of rows of bits. */
static int64_t cost_in_elems(const struct plan *plan)
{
    enum { ELEMS_PER_MEMBER = 32 };
    const struct plan_output *output = &plan->outputs[0];
    int64_t cost = max_i64(plan->axes.n_elems,
                           output->sink->result == RESULT_BITS ? output->view->n_elems : 0);
    for (int i = 0; i < plan->n_sets; i++)
        cost = max_i64(cost, min_i64(plan->sets[i].members.n_elems, INT32_MAX) * ELEMS_PER_MEMBER);
    return cost;
}

static bool fits_on_the_loop(const struct plan *plan)
{
    bool compact = !plan->has_repeats || is_compact(plan->repeats.source);
    for (const struct plan_output *output = plan->outputs; output < plan->outputs + plan->n_outputs;
         output++)
        compact &= is_compact(output->view) &&
                   (output->sink->sequence != SEQUENCE_READ || view_is_contiguous(output->source) ||
                    is_compact(output->source));
    for (int i = plan->n_outputs; i < plan->axes.n_operands; i++)
        compact &= is_compact(plan->operands[i].view);
    return cost_in_elems(plan) <= (compact ? MAX_LOOP_ELEMS : MAX_SCATTERED_LOOP_ELEMS);
}

static void on_kernel(struct jit_waiter *waiter, struct kernel *kernel, const struct error *err)
{
    struct run_call *run = CONTAINER_OF(waiter, struct run_call, waiter);
    if (err) {
        finish(run, err);
        return;
    }
    run->kernel = kernel ? kernel_ref(kernel) : NULL;
    if (fits_on_the_loop(&run->served.plan)) {
        execute(&run->offload);
        on_executed(&run->offload);
    } else {
        run->offload.run = execute;
        run->offload.done = on_executed;
        struct connection *connection = run->call->connection;
        offload_submit(&service_of(run->call)->loop, &connection->user->offloads, &run->offload,
                       cost_in_elems(&run->served.plan));
    }
}

/* A compress with no stated room gets all that there is. */
static bool allocate_output(struct run_call *run, struct error *err)
{
    const struct request *request = &run->served.request;
    struct view *result = &run->served.plan.outputs[0].result;
    if (plan_compresses(&run->served.plan) && view_dense_bytes(result) > MAX_INLINE_BYTES) {
        struct shape shape = result->shape;
        shape.extents[0] = MAX_INLINE_BYTES / (view_dense_bytes(result) / shape.extents[0]);
        view_init(result, result->dtype, shape.rank, shape.extents, NULL, err);
    }
    int64_t size = view_stored_bytes(run->served.plan.outputs[0].view);
    if (size > MAX_INLINE_BYTES)
        return fail(err, ERR_LIMIT,
                    "%s: the result has %" PRId64 " bytes, and at most %d come back inline; "
                    "give an 'out' in a registered buffer",
                    request->program->name, size, MAX_INLINE_BYTES);
    run->inline_out = calloc((size_t)size + 1, 1);
    return run->inline_out || fail_memory(err);
}

static bool set_limits(struct run_call *run, struct error *err)
{
    struct connection *connection = run->call->connection;
    int64_t timeout_ms = 0;
    if (!json_get_int(run->call->parameters, "timeout_ms", OPTIONAL, &timeout_ms, err))
        return false;
    if (timeout_ms < 0 || timeout_ms > MAX_TIMEOUT_MS)
        return fail(err, ERR_ARGUMENT, "timeout_ms must be from 0 to %d, not %" PRId64,
                    MAX_TIMEOUT_MS, timeout_ms);
    run->limits = (struct launch_limits){
        .n_threads = connection->n_threads,
        .deadline_ns = timeout_ms ? now_ns() + timeout_ms * 1000000 : 0,
        .cancelled = &connection->is_closed,
    };
    return true;
}

bool method_run(struct call *call, struct error *err)
{
    call->times = &service_of(call)->run_times;
    struct run_call *run = malloc(sizeof *run); /* several KB, of which a request fills little */
    if (!run)
        return fail_memory(err);
    run->call = call;
    run->waiter = (struct jit_waiter){ on_kernel, call->connection->user };
    run->kernel = NULL;
    run->n_true = 0;
    run->inline_out = NULL;
    if (!served_request_init(&run->served, call, WITH_CONTENTS, err) || !set_limits(run, err) ||
        (run->served.has_inline_out && !allocate_output(run, err))) {
        run_free(run);
        return false;
    }
    if (plan_is_empty(&run->served.plan))
        on_kernel(&run->waiter, NULL, NULL);
    else
        jit_get(&service_of(call)->jit, &run->served.launch.key, &run->waiter);
    return true;
}
