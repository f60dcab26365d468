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
    struct gather gather;
    char *inline_outs[MAX_OUTPUTS];
    struct offload offload;
    bool ok;
    int64_t counts[MAX_OUTPUTS];
    struct error err;
};

static const struct pipeline *pipeline_of(const struct run_call *run)
{
    return &run->served.launches.pipeline;
}

static int n_outputs(const struct run_call *run)
{
    return run->served.request.program->n_outputs;
}

static void run_free(struct run_call *run)
{
    served_request_fini(&run->served);
    gather_fini(&run->gather);
    for (int i = 0; i < MAX_OUTPUTS; i++)
        free(run->inline_outs[i]);
    free(run);
}

static void put_counts(struct text *reply, const struct run_call *run)
{
    if (n_outputs(run) == 1)
        json_put_int(reply, "count", run->counts[0]);
    else
        json_put_ints(reply, "counts", n_outputs(run), run->counts);
}

static void refuse(struct run_call *run, struct error err)
{
    struct call *call = run->call;
    bool lacks_room = err.code == ERR_SHAPE && pipeline_n_compressed(pipeline_of(run));
    request_fail(&run->served.request, NULL, &err);
    if (lacks_room && run->served.chose_room)
        error_append(&err,
                     ", as at most %d bytes come back inline; give an 'out' in a registered buffer",
                     MAX_INLINE_BYTES);
    struct text *reply = call_error(call, &err);
    if (lacks_room)
        put_counts(reply, run);
    run_free(run);
    call_finish(call);
}

static void put_result(struct text *reply, const char *key, const struct run_call *run, int index)
{
    struct view out = *pipeline_output(pipeline_of(run), index);
    if (pipeline_compresses(pipeline_of(run), index))
        view_narrow_axis(&out, pipeline_room_axis(pipeline_of(run), index), run->counts[index]);
    out.data = run->inline_outs[index];
    if (out.data)
        tensor_write_inline(reply, key, &out);
    else if (!key)
        json_put_raw(reply, NULL, "null");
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
    if (pipeline_n_compressed(pipeline_of(run)))
        put_counts(reply, run);
    if (n_outputs(run) == 1) {
        put_result(reply, "out", run, 0);
    } else {
        json_begin(reply, "outs", '[');
        for (int i = 0; i < n_outputs(run); i++)
            put_result(reply, NULL, run, i);
        json_end(reply, ']');
    }
    run_free(run);
    call_finish(call);
}

static void execute(struct offload *offload)
{
    struct run_call *run = CONTAINER_OF(offload, struct run_call, offload);
    struct addresses addresses;
    addresses_init(&addresses, &run->served.request);
    for (int i = 0; i < n_outputs(run); i++)
        addresses.outs[i] = run->inline_outs[i] ?: addresses.outs[i];
    run->ok = launch_may_continue(&run->limits, &run->err) && /* it may have had a long wait */
              launches_run(&run->served.launches, &addresses, &run->limits, run->counts, &run->err);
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
 * padding of rows of bits. An element counts again for each few instructions of its functions. */
static double cost_in_elems(const struct plan *plan)
{
    enum { ELEMS_PER_MEMBER = 32, INSTRUCTIONS_PER_ELEM = 8 };
    const struct plan_output *output = &plan->outputs[0];
    int64_t cost = max_i64(plan->axes.n_elems,
                           output->sink->result == RESULT_BITS ? output->view->n_elems : 0);
    for (int i = 0; i < plan->n_sets; i++)
        cost = max_i64(cost, min_i64(plan->sets[i].members.n_elems, INT32_MAX) * ELEMS_PER_MEMBER);
    int n_instructions = nodes_function_cost(plan->nodes, plan->n_nodes);
    return (double)cost + (double)plan->axes.n_elems * n_instructions / INSTRUCTIONS_PER_ELEM;
}

static bool is_plan_compact(const struct plan *plan)
{
    bool compact = !plan->has_repeats || is_compact(plan->repeats.source);
    for (const struct plan_output *output = plan->outputs; output < plan->outputs + plan->n_outputs;
         output++)
        compact &= is_compact(output->view) &&
                   (output->sink->sequence != SEQUENCE_READ || view_is_contiguous(output->source) ||
                    is_compact(output->source));
    for (int i = plan->n_outputs; i < plan->axes.n_operands; i++)
        compact &= is_compact(plan->operands[i].view);
    return compact;
}

static void start(struct run_call *run)
{
    const struct pipeline *pipeline = pipeline_of(run);
    double cost = 0;
    bool compact = true;
    for (int i = 0; i < (pipeline->cut ? pipeline->cut->n_phases : 1); i++) {
        cost += cost_in_elems(pipeline_plan(pipeline, i));
        compact &= is_plan_compact(pipeline_plan(pipeline, i));
    }
    cost *= pipeline->cut ? (double)pipeline->cut->slices.n : 1;
    if (cost <= (compact ? MAX_LOOP_ELEMS : MAX_SCATTERED_LOOP_ELEMS)) {
        execute(&run->offload);
        on_executed(&run->offload);
        return;
    }
    run->offload.run = execute;
    run->offload.done = on_executed;
    offload_submit(&service_of(run->call)->loop, &run->call->connection->user->offloads,
                   &run->offload, cost < 0x1p62 ? (int64_t)cost : INT64_MAX);
}

static void on_kernels(struct gather *gather, const struct error *err)
{
    struct run_call *run = CONTAINER_OF(gather, struct run_call, gather);
    for (int i = 0; i < gather->n; i++)
        launches_give_kernel(&run->served.launches, i, take(gather->items[i].kernel));
    if (err)
        finish(run, err);
    else
        start(run);
}

static bool allocate_output(struct run_call *run, int index, struct error *err)
{
    int64_t size = view_stored_bytes(pipeline_output(pipeline_of(run), index));
    if (size > MAX_INLINE_BYTES)
        return fail(err, ERR_LIMIT,
                    "%s: the result has %" PRId64 " bytes, and at most %d come back inline; "
                    "give an 'out' in a registered buffer",
                    run->served.request.program->name, size, MAX_INLINE_BYTES);
    if (!served_charge(&run->served, size, err))
        return false;
    run->inline_outs[index] = calloc((size_t)size + 1, 1);
    return run->inline_outs[index] || fail_memory(err);
}

static bool allocate_outputs(struct run_call *run, struct error *err)
{
    for (int i = 0; i < n_outputs(run); i++)
        if (run->served.is_inline[i] && !allocate_output(run, i, err))
            return false;
    return true;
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
        .cancelled = &connection->is_gone,
        .budget = &connection->user->temporaries.budget,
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
    run->gather.n = 0;
    run->gather.items = NULL;
    memset(run->counts, 0, sizeof run->counts);
    memset(run->inline_outs, 0, sizeof run->inline_outs);
    if (!served_request_init(&run->served, call, WITH_CONTENTS, err) || !set_limits(run, err) ||
        !allocate_outputs(run, err) ||
        !gather_init(&run->gather, run->served.launches.n, on_kernels, err)) {
        run_free(run);
        return false;
    }
    served_gather(&run->served, &service_of(call)->jit, &run->gather);
    return true;
}
