/* Runs a kernel that folds, batch by batch. A batch in several parts has states for each, which are
 * merged in the parts' order. */
#include "runtime/cpu/image.h"
#include "runtime/cpu/shares.h"
#include "runtime/cpu/sinks.h"

struct folder {
    const struct run *run;
    const struct batching *batching;
    int64_t index_steps[MAX_RANK]; /* from one element to the next, among those of a result */
    uint64_t *partials;            /* the states of each part, without gaps; NULL with one part */
    atomic_bool is_cut_short;
    struct shares shares;
};

/* One thread's. */
struct batch {
    int64_t length;
    int64_t offsets[MAX_OPERANDS];
    struct kernel_args args;
    _Alignas(64) uint64_t states[FOLD_STATE_WORDS];
};

static void add_offsets(const struct run *run, int64_t *offsets, int axis, int64_t i)
{
    for (int operand = 0; i && operand < run->axes->n_operands; operand++)
        offsets[operand] += i * run->strides[operand][axis];
}

static void batch_init(const struct folder *folder, struct batch *batch)
{
    batch->args = folder->run->args;
    batch->args.scratch = (uint8_t *)batch->states;
}

static void seek_batch(const struct folder *folder, struct batch *batch, int64_t number)
{
    const struct batching *batching = folder->batching;
    memset(batch->offsets, 0, sizeof batch->offsets);
    batch->length = 1;
    for (int k = 0; k < batching->n_kept; k++) {
        int axis = batching->kept[k];
        int64_t extent = folder->run->axes->extents[axis],
                unit = axis == batching->batch_axis ? batching->batch_length : 1;
        int64_t n = div_ceil(extent, unit), first = number % n * unit;
        add_offsets(folder->run, batch->offsets, axis, first);
        batch->length *= min_i64(unit, extent - first);
        number /= n;
    }
}

static void clear_states(const struct fold_layout *layout, struct batch *batch)
{
    for (const struct fold_slot *slot = layout->slots; slot < layout->slots + layout->n_folds;
         slot++) {
        for (int word = 0; word < fold_state_words(slot->kind); word++) {
            uint64_t *states = batch->states + (slot->first_word + word) * layout->capacity,
                     bits = fold_identities[slot->kind][word];
            if (bits == 0)
                memset(states, 0, (size_t)batch->length * sizeof bits);
            for (int64_t i = 0; bits && i < batch->length; i++)
                states[i] = bits;
        }
    }
}

/* Aims at the largest box that starts at reduced element `begin` and stops by `end`. Returns how
 * many elements of each result it has. */
static int64_t aim(const struct folder *folder, struct batch *batch, int64_t begin, int64_t end)
{
    const struct run *run = folder->run;
    const struct batching *batching = folder->batching;
    struct kernel_args *args = &batch->args;
    int64_t offsets[MAX_OPERANDS], left[2] = { 1, 1 }, rest = begin;
    memcpy(offsets, batch->offsets, sizeof offsets);
    args->first_index = 0;
    for (int k = 0; k < batching->n_reduced; k++) {
        int axis = batching->reduced[k];
        int64_t extent = run->axes->extents[axis], i = rest ? rest % extent : 0;
        add_offsets(run, offsets, axis, i);
        args->first_index += i * folder->index_steps[axis];
        rest = rest ? rest / extent : 0;
        if (k < 2)
            left[k] = extent - i;
    }
    for (int i = 0; i < run->axes->n_operands; i++)
        args->operands[i].offset = offsets[i];

    int64_t n = min_i64(left[0], end - begin);
    if (batching->batch_axis == batching->col_axis) {
        args->n_cols = batch->length;
        return args->n_rows = min_i64(n, MIN_CHUNK_ELEMS);
    }
    /* A last box that would be short joins the one before. */
    args->n_cols = n < 2 * batching->max_cols ? n : batching->max_cols;
    args->n_rows = batch->length;
    if (batching->batch_axis != NO_AXIS || args->n_cols < run->axes->extents[batching->col_axis])
        return args->n_cols;
    args->n_rows = min_i64(min_i64(left[1], (end - begin) / n), 2 * CHUNK_ELEMS / n + 1);
    return args->n_rows * n;
}

static void fold_part(struct folder *folder, struct batch *batch, int64_t part)
{
    const struct run *run = folder->run;
    int64_t first = part * folder->batching->part_length,
            end = min_i64(first + folder->batching->part_length, run->plan->n_reduced);
    struct error err;
    clear_states(&folder->batching->layout, batch);
    for (int64_t begin = first; begin < end;) {
        if (begin > first && !launch_may_continue(run->limits, &err)) {
            folder->is_cut_short = true;
            return;
        }
        begin += aim(folder, batch, begin, end);
        image_entry(run->kernel, ENTRY_COUNT)(&batch->args);
    }
}

static void finish(const struct folder *folder, struct batch *batch)
{
    for (int i = 0; i < folder->run->plan->n_outputs; i++)
        batch->args.operands[i].offset = batch->offsets[i];
    batch->args.n_cols = batch->length;
    image_entry(folder->run->kernel, ENTRY_RUN)(&batch->args);
}

static uint64_t *partial_words(const struct folder *folder, int64_t piece, int word)
{
    return folder->partials +
           (piece * folder->batching->layout.n_words + word) * folder->batching->batch_length;
}

static void take_pieces(void *context, int thread)
{
    struct folder *folder = context;
    const struct batching *batching = folder->batching;
    struct batch batch; /* no initialiser, which would clear all the states */
    batch_init(folder, &batch);
    int64_t piece;
    for (int n_emptied = 0;
         (piece = shares_take(&folder->shares, thread, &n_emptied, folder->run->limits)) >= 0;) {
        seek_batch(folder, &batch, piece / batching->n_parts);
        fold_part(folder, &batch, piece % batching->n_parts);
        for (int word = 0; folder->partials && word < batching->layout.n_words; word++)
            memcpy(partial_words(folder, piece, word),
                   batch.states + word * batching->layout.capacity,
                   (size_t)batch.length * sizeof *batch.states);
        if (!folder->partials)
            finish(folder, &batch);
    }
}

union word {
    uint64_t bits;
    int64_t integer;
    double real;
};

/* As partial_merge() in codegen/ir/fold.c. */
static void merge_state(enum fold_state kind, union word *a, const union word *b)
{
    double sum = a[0].real + b[0].real, from_b = sum - a[0].real;
    switch (kind) {
    case STATE_INTEGER_SUM:
        a->bits += b->bits;
        break;
    case STATE_INTEGER_PRODUCT:
        a->bits *= b->bits;
        break;
    case STATE_FLOAT_PRODUCT:
        a->real *= b->real;
        break;
    case STATE_EXACT_SUM:
        a[1].real = (a[1].real + b[1].real) + ((a[0].real - (sum - from_b)) + (b[0].real - from_b));
        __attribute__((fallthrough));
    case STATE_FLOAT_SUM:
        a->real = sum;
        break;
    default:
        if (b->integer > a->integer || (b->integer == a->integer && b[1].bits < a[1].bits))
            memcpy(a, b, 2 * sizeof *a);
    }
}

static void merge_part(const struct folder *folder, struct batch *batch, int64_t piece)
{
    const struct fold_layout *layout = &folder->batching->layout;
    for (const struct fold_slot *slot = layout->slots; slot < layout->slots + layout->n_folds;
         slot++) {
        int last = fold_state_words(slot->kind) - 1;
        uint64_t *states = batch->states + slot->first_word * layout->capacity,
                 *last_states = states + last * layout->capacity;
        const uint64_t *more = partial_words(folder, piece, slot->first_word),
                       *last_more = partial_words(folder, piece, slot->first_word + last);
        for (int64_t i = 0; i < batch->length; i++) {
            union word merged[2] = { { states[i] }, { last_states[i] } };
            merge_state(slot->kind, merged, (union word[]){ { more[i] }, { last_more[i] } });
            last_states[i] = merged[1].bits;
            states[i] = merged[0].bits;
        }
    }
}

static NOT_INLINED void merge_and_finish(const struct folder *folder)
{
    const struct batching *batching = folder->batching;
    struct batch batch;
    batch_init(folder, &batch);
    for (int64_t number = 0; number < batching->n_batches; number++) {
        seek_batch(folder, &batch, number);
        clear_states(&batching->layout, &batch);
        for (int64_t part = 0; part < batching->n_parts; part++)
            merge_part(folder, &batch, number * batching->n_parts + part);
        finish(folder, &batch);
    }
}

static int64_t step_along(const int64_t *steps, int axis)
{
    return axis == NO_AXIS ? 0 : steps[axis];
}

static void bind_axes(struct folder *folder, struct run *run)
{
    const struct batching *batching = folder->batching;
    int64_t step = 1;
    for (int axis = 0; axis < run->axes->rank; axis++) {
        bool is_reduced = run->axes->reduced >> axis & 1;
        folder->index_steps[axis] = is_reduced ? step : 0;
        step *= is_reduced ? run->axes->extents[axis] : 1;
    }
    run->args.fold = (struct fold_args){ batching->batch_axis != NO_AXIS,
                                         step_along(folder->index_steps, batching->row_axis),
                                         folder->index_steps[batching->col_axis] };
    /* A later phase finds its slice in the cache, which leaves memory free to bring the next. */
    enum { ELEMS_AHEAD = 512 };
    if (run->addresses->is_followed)
        run->args.distance = DISTANCE_FAR;
    run->args.fold.n_ahead = run->addresses->is_followed ? run->axes->n_elems : ELEMS_AHEAD;
    for (int i = 0; i < run->axes->n_operands; i++) {
        bool is_folded = i < run->plan->n_outputs && sink_folds(run->plan->outputs[i].sink);
        run->args.operands[i].col_stride =
            step_along(run->strides[i], is_folded ? batching->batch_axis : batching->col_axis);
        run->args.operands[i].row_stride = step_along(run->strides[i], batching->row_axis);
    }
}

bool fold_run(struct run *run, int64_t *n_true, struct error *err)
{
    *n_true = 0;
    if (plan_is_empty(run->plan))
        return true;
    const struct batching *batching = &run->schedule->batching;
    int64_t n_pieces = batching->n_batches * batching->n_parts;
    struct folder folder; /* no initialiser, which would clear all the ranges */
    folder.run = run;
    folder.batching = batching;
    folder.partials = NULL;
    atomic_init(&folder.is_cut_short, false);
    bind_axes(&folder, run);
    if (batching->n_parts > 1) {
        folder.partials =
            run_allocate(run,
                         n_pieces * batching->layout.n_words * batching->batch_length *
                             (int64_t)sizeof *folder.partials,
                         err);
        if (!folder.partials)
            return false;
    }
    if (!shares_run(&folder.shares, n_pieces, (int)min_i64(run->n_threads, n_pieces), run->limits,
                    take_pieces, &folder, err) ||
        (folder.is_cut_short && !launch_may_continue(run->limits, err)))
        return false;
    if (folder.partials)
        merge_and_finish(&folder);
    return true;
}
