#include "runtime/cpu/slices.h"

#include "runtime/cpu/chunks.h"
#include "runtime/cpu/pool.h"
#include "runtime/cpu/shares.h"

enum { LINE_BYTES = 64, SMALL_SCRATCH_BYTES = 4096 };

struct slicer {
    const struct slice_task *task;
    struct launch_limits limits; /* of one slice */
    char *scratch;
    atomic_bool has_failed;
    struct error *err; /* the first failure's */
    struct shares shares;
};

static void take_slices(void *context, int thread)
{
    struct slicer *slicer = context;
    const struct slice_task *task = slicer->task;
    struct error err;
    int64_t slice;
    for (int n_emptied = 0;
         !slicer->has_failed &&
         (slice = shares_take(&slicer->shares, thread, &n_emptied, &slicer->limits)) >= 0;)
        if (!task->run(task->context, slice, slicer->scratch + thread * task->scratch_bytes,
                       &slicer->limits, &err) &&
            !atomic_exchange(&slicer->has_failed, true))
            *slicer->err = err;
}

static double cost_in_bytes(const struct slice_task *task)
{
    double cost = 0;
    for (int i = 0; i < task->n_launches; i++) {
        const struct launch *launch = &task->launches[i].launch;
        if (!plan_is_empty(launch->plan))
            cost += (double)launch->plan->axes.n_elems * (double)chunks_element_cost(launch);
    }
    return cost * (double)task->n_slices;
}

void *slices_allocate(int64_t size, const struct launch_limits *limits, struct error *err)
{
    return budget_allocate(limits->budget, (size / LINE_BYTES + 1) * LINE_BYTES, ANY_BYTES,
                           "temporaries", err);
}

/* Each phase of the only slice may use all the threads. */
static bool run_whole(const struct slice_task *task, const struct launch_limits *limits,
                      struct error *err)
{
    _Alignas(LINE_BYTES) char small[SMALL_SCRATCH_BYTES];
    if (task->scratch_bytes <= SMALL_SCRATCH_BYTES)
        return task->run(task->context, 0, small, limits, err);
    AUTO_BUDGETED char *scratch = slices_allocate(task->scratch_bytes, limits, err);
    return scratch && task->run(task->context, 0, scratch, limits, err);
}

static NOT_INLINED bool run_shared(const struct slice_task *task,
                                   const struct launch_limits *limits, struct error *err)
{
    bool may_burst = limits->may_spin && limits->n_threads > 1;
    int n_threads =
        (int)min_i64(shares_threads(cost_in_bytes(task), may_burst && pool_is_in_burst(), limits),
                     task->n_slices);
    AUTO_BUDGETED char *scratch = slices_allocate(n_threads * task->scratch_bytes, limits, err);
    struct slicer slicer = { task, *limits, scratch, .err = err };
    slicer.limits.n_threads = 1;
    struct error late;
    bool is_in_time = scratch && shares_run(&slicer.shares, task->n_slices, n_threads, limits,
                                            take_slices, &slicer, &late);
    if (may_burst)
        pool_note_run();
    return scratch && !slicer.has_failed && (is_in_time || launch_may_continue(limits, err));
}

bool slices_run(const struct slice_task *task, const struct launch_limits *limits,
                struct error *err)
{
    return task->n_slices == 1 ? run_whole(task, limits, err) : run_shared(task, limits, err);
}

void *slices_copy_input(struct view *view, const struct launch_limits *limits, struct error *err)
{
    struct view from = *view;
    AUTO_BUDGETED char *copy = slices_allocate(from.span.high - from.span.low, limits, err);
    if (!copy)
        return NULL;
    if (!view_is_formatted(&from))
        view_drop_repeats(&from);
    struct view to = from;
    to.data = copy - from.span.low;
    uint64_t buffer[1024];
    for (int64_t begin = 0; begin < from.n_elems; begin += COUNT_OF(buffer)) {
        int64_t end = min_i64(begin + COUNT_OF(buffer), from.n_elems);
        if (!launch_may_continue(limits, err))
            return NULL;
        view_read(&from, begin, end, buffer);
        view_write(&to, begin, end, buffer);
    }
    view->data = to.data;
    return take(copy);
}

void slices_release_copy(void *memory, const struct launch_limits *limits)
{
    (void)limits;
    budget_free(memory);
}
