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

struct run {
    struct call *call;
    struct served_request served;
    struct launch_limits limits;
    struct jit_waiter waiter;
    struct kernel *kernel;
    char *inline_out;
    struct offload offload;
    bool ok;
    int64_t n_selected;
    struct error err;
};

static void run_free(struct run *run)
{
    served_request_fini(&run->served);
    kernel_unref(run->kernel);
    free(run->inline_out);
    free(run);
}

static void refuse(struct run *run, struct error err)
{
    struct call *call = run->call;
    bool lacks_room = err.code == ERR_SHAPE && plan_selects(&run->served.plan);
    request_fail(&run->served.request, NULL, &err);
    if (lacks_room && run->inline_out && !run->served.request.has_out)
        error_append(&err,
                     ", as at most %d bytes come back inline; give an 'out' in a registered buffer",
                     MAX_INLINE_BYTES);
    struct text *reply = call_error(call, &err);
    if (lacks_room)
        json_put_int(reply, "count", run->n_selected);
    run_free(run);
    call_finish(call);
}

static void finish(struct run *run, const struct error *err)
{
    struct call *call = run->call;
    if (err) {
        refuse(run, *err);
        return;
    }
    service_of(call)->n_runs++;
    struct text *reply = call_reply(call);
    struct view out = *run->served.plan.launch.out;
    if (plan_selects(&run->served.plan)) {
        json_put_int(reply, "count", run->n_selected);
        struct error cannot_fail;
        out.shape.extents[0] = run->n_selected;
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
    struct run *run = CONTAINER_OF(offload, struct run, offload);
    struct addresses addresses;
    plan_addresses(&run->served.request, &addresses);
    if (run->inline_out)
        addresses.out = run->inline_out;
    run->ok = launch_may_continue(&run->limits, &run->err) && /* it may have had a long wait */
              launch_run(&run->served.plan.launch, run->kernel, &addresses, &run->limits,
                         &run->n_selected, &run->err);
}

static void on_executed(struct offload *offload)
{
    struct run *run = CONTAINER_OF(offload, struct run, offload);
    finish(run, run->ok ? NULL : &run->err);
}

static bool is_compact(const struct view *view)
{
    return view->span.high - view->span.low <= MAX_LOOP_ELEMS * (int64_t)sizeof(int64_t);
}

/* Elements, or what else there is more of: members, which cost several elements each, or padding.
 */
static int64_t amount_of_work(const struct launch *launch)
{
    enum { ELEMS_PER_MEMBER = 32 };
    int64_t amount = max_i64(launch->n_elems, launch->sink == SINK_BITS ? launch->out->n_elems : 0);
    for (int i = 0; i < launch->n_sets; i++)
        amount =
            max_i64(amount, min_i64(launch->sets[i].members.n_elems, INT32_MAX) * ELEMS_PER_MEMBER);
    return amount;
}

static bool fits_on_the_loop(const struct launch *launch)
{
    bool compact = is_compact(launch->out) &&
                   (launch->sink != SINK_SCATTER || view_is_contiguous(launch->source) ||
                    is_compact(launch->source));
    for (int i = 1; i < launch->n_operands; i++)
        compact &= is_compact(launch->operands[i].view);
    return amount_of_work(launch) <= (compact ? MAX_LOOP_ELEMS : MAX_SCATTERED_LOOP_ELEMS);
}

static void on_kernel(struct jit_waiter *waiter, struct kernel *kernel, const struct error *err)
{
    struct run *run = CONTAINER_OF(waiter, struct run, waiter);
    if (err) {
        finish(run, err);
        return;
    }
    run->kernel = kernel ? kernel_ref(kernel) : NULL;
    if (fits_on_the_loop(&run->served.plan.launch)) {
        execute(&run->offload);
        on_executed(&run->offload);
    } else {
        run->offload.run = execute;
        run->offload.done = on_executed;
        struct connection *connection = run->call->connection;
        offload_submit(&service_of(run->call)->loop, &connection->user->offloads, &run->offload,
                       amount_of_work(&run->served.plan.launch));
    }
}

/* A selection with no stated room gets all that there is. */
static bool allocate_output(struct run *run, struct error *err)
{
    const struct request *request = &run->served.request;
    struct view *result = &run->served.plan.result;
    if (plan_selects(&run->served.plan) && view_dense_bytes(result) > MAX_INLINE_BYTES) {
        struct shape shape = result->shape;
        shape.extents[0] = MAX_INLINE_BYTES / (view_dense_bytes(result) / shape.extents[0]);
        view_init(result, result->dtype, shape.rank, shape.extents, NULL, err);
    }
    int64_t size = view_stored_bytes(run->served.plan.launch.out);
    if (size > MAX_INLINE_BYTES)
        return fail(err, ERR_LIMIT,
                    "%s: the result has %" PRId64 " bytes, and at most %d come back inline; "
                    "give an 'out' in a registered buffer",
                    request->record->op_name, size, MAX_INLINE_BYTES);
    run->inline_out = calloc((size_t)size + 1, 1);
    return run->inline_out || fail_memory(err);
}

static bool set_limits(struct run *run, struct error *err)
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
    struct run *run = malloc(sizeof *run); /* several KB, of which a request fills little */
    if (!run)
        return fail_memory(err);
    run->call = call;
    run->waiter = (struct jit_waiter){ on_kernel, call->connection->user };
    run->kernel = NULL;
    run->n_selected = 0;
    run->inline_out = NULL;
    if (!served_request_init(&run->served, call, WITH_CONTENTS, err) || !set_limits(run, err) ||
        (run->served.has_inline_out && !allocate_output(run, err))) {
        run_free(run);
        return false;
    }
    if (run->served.plan.launch.n_elems == 0)
        on_kernel(&run->waiter, NULL, NULL);
    else
        jit_get(&service_of(call)->jit, &run->served.plan.key, &run->waiter);
    return true;
}
