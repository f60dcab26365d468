/* The two entries of a kernel that reduces axes (kernel/fold.h).
 *
 * The last strip of a row overlaps the one before, so that a row needs no loop for its tail. The
 * lanes that it repeats are left out of the folds. */
#include "base/cleanup.h"
#include "codegen/cpu/row.h"
#include "codegen/cpu/sinks.h"
#include "codegen/cpu/strip.h"
#include "codegen/ir/fold.h"

/* The folds of one entry, at some number of lanes. */
struct folding {
    const struct frame *frame; /* at no row */
    struct ir *ir;
    struct fold_layout layout;
    int lanes;
    bool counts_bits; /* a mask's lanes are counted at once, in one number */
};

/* A partial for each fold, in variables. */
struct partials {
    struct ir_variable words[MAX_FOLDS][2];
};

static struct folding folding_of(const struct frame *frame, int lanes)
{
    struct folding f = { frame, frame->ir, .lanes = lanes,
                         .counts_bits = !frame->key->folds_columns };
    fold_layout_init(&f.layout, frame->key->nodes, frame->key->n_nodes);
    return f;
}

static const struct node *fold_node(const struct folding *f, int fold)
{
    return &f->frame->key->nodes[f->layout.slots[fold].node];
}

static enum fold_state kind_of(const struct folding *f, int fold)
{
    return f->layout.slots[fold].kind;
}

static enum dtype element_dtype(const struct folding *f, int fold)
{
    return f->frame->key->nodes[fold_node(f, fold)->args[0]].dtype;
}

static struct partial none(const struct folding *f, int fold)
{
    enum dtype dtype = element_dtype(f, fold);
    if (dtype == DTYPE_MASK && f->counts_bits)
        return partial_of_none(f->ir, kind_of(f, fold), DTYPE_INT64, 1);
    return partial_of_none(f->ir, kind_of(f, fold), dtype == DTYPE_MASK ? DTYPE_INT32 : dtype,
                           f->lanes);
}

static void declare(const struct folding *f, struct partials *partials, int fold,
                    struct partial first)
{
    for (int i = 0; i < 2; i++)
        partials->words[fold][i] = first.words[i].ref
                                       ? ir_variable(f->ir, "partial", first.words[i])
                                       : (struct ir_variable){ 0 };
}

static struct partial get(const struct folding *f, const struct partials *partials, int fold)
{
    struct partial partial = { 0 };
    for (int i = 0; i < 2 && partials->words[fold][i].slot; i++)
        partial.words[i] = ir_get(f->ir, partials->words[fold][i]);
    return partial;
}

static void set(const struct folding *f, const struct partials *partials, int fold,
                struct partial partial)
{
    for (int i = 0; i < 2 && partials->words[fold][i].slot; i++)
        ir_set(f->ir, partials->words[fold][i], partial.words[i]);
}

static void merge_into(const struct folding *f, const struct partials *partials, int fold,
                       struct partial more)
{
    set(f, partials, fold, partial_merge(f->ir, kind_of(f, fold), get(f, partials, fold), more));
}

/* States */

static struct ir_array state_array(const struct folding *f, int fold, int word)
{
    int64_t first = (int64_t)(f->layout.slots[fold].first_word + word) * f->layout.capacity;
    return (struct ir_array){ ir_offset(f->ir, f->frame->scratch.array.base,
                                        ir_index(f->ir, first * 8)),
                              fold_node(f, fold)->dtype };
}

static struct partial load_states(const struct folding *f, int fold, struct ir_value first,
                                  int lanes)
{
    struct partial states = { 0 };
    for (int i = 0; i < fold_state_words(kind_of(f, fold)); i++)
        states.words[i] = ir_load(f->ir, state_array(f, fold, i), first, lanes);
    return states;
}

static void merge_into_states(const struct folding *f, int fold, struct ir_value first,
                              struct partial wide)
{
    struct partial merged = partial_merge(f->ir, kind_of(f, fold),
                                          load_states(f, fold, first, wide.words[0].lanes), wide);
    for (int i = 0; i < fold_state_words(kind_of(f, fold)); i++)
        ir_store(f->ir, state_array(f, fold, i), first, merged.words[i]);
}

/* Strips */

static struct ir_value lesser(struct ir *ir, struct ir_value a, struct ir_value b)
{
    return ir_choose(ir, ir_compare(ir, REL_LT, a, b), a, b);
}

/* The column of the strip that would start at `wanted`, if the row were long enough. */
static struct ir_value strip_start(const struct folding *f, struct ir_value wanted)
{
    return f->lanes == 1
               ? wanted
               : lesser(f->ir, wanted, ir_with(f->ir, LLVMSub, f->frame->n_cols, f->lanes));
}

static struct ir_value new_lanes(const struct folding *f, struct ir_value n_repeated)
{
    struct ir *ir = f->ir;
    return ir_compare(ir, REL_GT | REL_EQ,
                      ir_resize(ir, ir_lane_numbers(ir, f->lanes), DTYPE_INT32),
                      ir_splat(ir, ir_resize(ir, n_repeated, DTYPE_INT32), f->lanes));
}

/* Writes the outputs that have a value for each result, or else those with one for each element. */
static void store_outputs(struct strip *strip, bool of_results)
{
    const struct frame *frame = strip->frame;
    for (int i = 0; i < frame->key->n_outputs; i++) {
        const struct key_output *output = &frame->key->outputs[i];
        if (sink_folds(&sinks[output->sink]) == of_results)
            ir_store(frame->ir, frame->rows[i].array, strip->col,
                     strip_value(strip, output->value));
    }
}

/* A narrow place is a position in the box along its reduced side, which any key's dtype can hold.
 */
static struct ir_value positions(const struct folding *f, const struct strip *strip,
                                 enum dtype dtype)
{
    struct ir *ir = f->ir;
    bool is_row = f->frame->key->folds_columns;
    struct ir_value first =
        ir_splat(ir, ir_resize(ir, is_row ? strip->frame->row : strip->col, dtype), f->lanes);
    return is_row
               ? first
               : ir_binary(ir, LLVMAdd, first, ir_resize(ir, ir_lane_numbers(ir, f->lanes), dtype));
}

/* `row` is that of a partial along one, and 0 for one down columns. */
static struct partial widen(const struct folding *f, int fold, struct partial narrow,
                            struct ir_value row)
{
    struct ir *ir = f->ir;
    struct partial wide = partial_widen(ir, kind_of(f, fold), narrow);
    if (kind_of(f, fold) != STATE_PLACE)
        return wide;
    struct ir_value position = wide.words[1],
                    row_step = FRAME_ARGUMENT(f->frame, fold.index_row_step);
    struct ir_value step =
        f->frame->key->folds_columns ? row_step : FRAME_ARGUMENT(f->frame, fold.index_col_step);
    struct ir_value first =
        ir_binary(ir, LLVMAdd, f->frame->first_index, ir_binary(ir, LLVMMul, row, row_step));
    struct ir_value place = ir_binary(ir, LLVMMul, position, ir_splat(ir, step, position.lanes));
    place = ir_binary(ir, LLVMAdd, place, ir_splat(ir, first, position.lanes));
    wide.words[1] = ir_choose(ir, ir_compare_with(ir, REL_LT, position, 0), position, place);
    return wide;
}

/* Merges a strip's elements into the narrow partials, but for its first `n_repeated` if that is not
 * NULL. */
static void fold_strip(const struct folding *f, struct strip *strip, struct ir_value n_repeated,
                       const struct partials *narrow)
{
    struct ir *ir = f->ir;
    for (int i = 0; i < f->layout.n_folds; i++) {
        const struct node *node = fold_node(f, i);
        struct ir_value value = strip_value(strip, node->args[0]),
                        mask = strip_value(strip, node->args[1]);
        if (value.dtype == DTYPE_MASK && f->counts_bits) {
            struct ir_value bits = ir_binary(ir, LLVMAnd, strip_bits(strip, node->args[0]),
                                             strip_bits(strip, node->args[1]));
            bits = n_repeated.ref ? ir_binary(ir, LLVMLShr, bits, n_repeated) : bits;
            merge_into(f, narrow, i,
                       (struct partial){ { ir_splat(ir, ir_count_ones(ir, bits), 1) } });
            continue;
        }
        struct partial more = { { value } };
        if (value.dtype == DTYPE_MASK) {
            mask = ir_binary(ir, LLVMAnd, mask, value);
            more.words[0] = ir_constant(ir, DTYPE_INT32, f->lanes, 1);
        }
        if (kind_of(f, i) == STATE_PLACE) {
            more.words[1] = positions(f, strip, value.dtype);
            set(f, narrow, i, partial_take_later(ir, get(f, narrow, i), more, mask));
            continue;
        }
        /* A maximum does not mind taking an element twice. */
        if (n_repeated.ref && kind_of(f, i) != STATE_MAXIMUM)
            mask = ir_binary(ir, LLVMAnd, mask, new_lanes(f, n_repeated));
        set(f, narrow, i, partial_merge_where(ir, kind_of(f, i), get(f, narrow, i), more, mask));
    }
    store_outputs(strip, false);
}

/* False for a row that need not even be read: all the folds have one mask, which is false all along
 * it, and no output has a value for each element. In any other row, the frame then knows
 * that mask to be true. */
static struct ir_value row_matters(const struct folding *f, struct frame *row)
{
    const struct kernel_key *key = row->key;
    int mask = fold_node(f, 0)->args[1];
    bool may_skip = node_is_uniform(key->nodes, mask);
    for (int i = 0; i < f->layout.n_folds; i++)
        may_skip &= fold_node(f, i)->args[1] == mask;
    for (int i = 0; i < key->n_outputs; i++)
        may_skip &= sink_folds(&sinks[key->outputs[i].sink]);
    struct ir_value always = ir_constant(f->ir, DTYPE_MASK, 0, 1);
    if (!may_skip)
        return always;
    struct ir_value matters = row_is_true(row, mask);
    row->numbers[mask] = always;
    return matters;
}

/* Along rows */

/* Whether a narrow partial must join the wide one after each run of elements. */
static bool needs_runs(const struct folding *f, int fold)
{
    enum dtype dtype = element_dtype(f, fold);
    return fold_node(f, fold)->detail == FOLD_SUM && dtype != DTYPE_MASK && dtype != DTYPE_INT64;
}

/* Whole strips, and the one that overlaps them. A short loop has a copy of its own for that, and a
 * long one masks every strip, since it would take twice as long to compile. */
static void fold_run(const struct folding *f, const struct frame *row, struct ir_value begin,
                     struct ir_value end, const struct partials *narrow)
{
    struct ir *ir = f->ir;
    bool has_copy = f->lanes > 1 && !row_is_costly(row);
    struct ir_value whole_end = has_copy ? ir_with(ir, LLVMAnd, end, -f->lanes) : end;
    struct ir_loop cols = ir_for(ir, "cols", begin, whole_end, f->lanes);
    struct strip strip = { .frame = row,
                           .col = has_copy ? cols.index : strip_start(f, cols.index),
                           .lanes = f->lanes };
    prefetch_inputs(&strip);
    fold_strip(f, &strip,
               has_copy || f->lanes == 1 ? (struct ir_value){ 0 }
                                         : ir_binary(ir, LLVMSub, cols.index, strip.col),
               narrow);
    ir_end_for(ir, &cols);
    if (!has_copy)
        return;
    struct ir_branch tail = ir_if(ir, ir_compare(ir, REL_LT, whole_end, end));
    strip = (struct strip){ .frame = row,
                            .col = ir_with(ir, LLVMSub, end, f->lanes),
                            .lanes = f->lanes };
    fold_strip(f, &strip, ir_binary(ir, LLVMSub, whole_end, strip.col), narrow);
    ir_end_if(ir, &tail);
}

static void fold_row(const struct folding *f, const struct frame *row, struct ir_value state)
{
    struct ir *ir = f->ir;
    struct partials narrow, wide;
    bool has_runs = false;
    for (int i = 0; i < f->layout.n_folds; i++) {
        declare(f, &narrow, i, none(f, i));
        declare(f, &wide, i, partial_widen(ir, kind_of(f, i), none(f, i)));
        has_runs |= needs_runs(f, i);
    }
    struct ir_loop runs = { .index = ir_index(ir, 0) };
    struct ir_value end = row->n_cols;
    if (has_runs) {
        runs = ir_for(ir, "runs", runs.index, end, FOLD_RUN * f->lanes);
        end = lesser(ir, ir_with(ir, LLVMAdd, runs.index, runs.step), end);
    }
    fold_run(f, row, runs.index, end, &narrow);
    for (int i = 0; i < f->layout.n_folds; i++) {
        if (!needs_runs(f, i))
            continue;
        merge_into(f, &wide, i, partial_widen(ir, kind_of(f, i), get(f, &narrow, i)));
        set(f, &narrow, i, none(f, i));
    }
    if (has_runs)
        ir_end_for(ir, &runs);

    for (int i = 0; i < f->layout.n_folds; i++) {
        struct partial whole =
            partial_merge_lanes(ir, kind_of(f, i), get(f, needs_runs(f, i) ? &wide : &narrow, i));
        merge_into_states(f, i, state, needs_runs(f, i) ? whole : widen(f, i, whole, row->row));
    }
}

static void fold_rows(const struct folding *f)
{
    struct ir *ir = f->ir;
    struct frame row = *f->frame;
    struct ir_value step = FRAME_ARGUMENT(&row, fold.state_row_step);
    struct ir_loop rows = ir_for(ir, "rows", ir_index(ir, 0), FRAME_ARGUMENT(&row, n_rows), 1);
    frame_seek_row(&row, rows.index);
    struct ir_branch matters = ir_if(ir, row_matters(f, &row));
    fold_row(f, &row, ir_binary(ir, LLVMMul, rows.index, step));
    ir_end_if(ir, &matters);
    ir_end_for(ir, &rows);
}

/* Down columns. A strip goes down a run of rows in registers, and only then touches its states. */

static void forget_repeats(const struct folding *f, const struct partials *narrow,
                           struct ir_value n_repeated)
{
    struct ir *ir = f->ir;
    struct ir_branch overlaps = ir_if(ir, ir_compare_with(ir, REL_GT, n_repeated, 0));
    for (int i = 0; i < f->layout.n_folds; i++)
        set(f, narrow, i,
            partial_merge_where(ir, kind_of(f, i), none(f, i), get(f, narrow, i),
                                new_lanes(f, n_repeated)));
    ir_end_if(ir, &overlaps);
}

static void fold_columns(const struct folding *f)
{
    struct ir *ir = f->ir;
    struct frame row = *f->frame;
    struct ir_value zero = ir_index(ir, 0), n_rows = FRAME_ARGUMENT(&row, n_rows);
    struct ir_loop runs = ir_for(ir, "runs", zero, n_rows, FOLD_RUN);
    struct ir_value end = lesser(ir, ir_with(ir, LLVMAdd, runs.index, FOLD_RUN), n_rows);
    struct ir_loop cols = ir_for(ir, "cols", zero, row.n_cols, f->lanes);
    struct strip strip = { .frame = &row, .col = strip_start(f, cols.index), .lanes = f->lanes };
    struct partials narrow;
    for (int i = 0; i < f->layout.n_folds; i++)
        declare(f, &narrow, i, none(f, i));
    struct ir_variable has_rows = ir_variable(ir, "has_rows", ir_constant(ir, DTYPE_MASK, 0, 0));

    struct ir_loop rows = ir_for(ir, "rows", runs.index, end, 1);
    frame_seek_row(&row, rows.index);
    struct ir_branch matters = ir_if(ir, row_matters(f, &row));
    fold_strip(f, &strip, (struct ir_value){ 0 }, &narrow);
    ir_set(ir, has_rows, ir_constant(ir, DTYPE_MASK, 0, 1));
    ir_end_if(ir, &matters);
    ir_end_for(ir, &rows);

    struct ir_branch has_news = ir_if(ir, ir_get(ir, has_rows));
    forget_repeats(f, &narrow, ir_binary(ir, LLVMSub, cols.index, strip.col));
    for (int i = 0; i < f->layout.n_folds; i++)
        merge_into_states(f, i, strip.col, widen(f, i, get(f, &narrow, i), zero));
    ir_end_if(ir, &has_news);
    ir_end_for(ir, &cols);
    ir_end_for(ir, &runs);
}

/* Counts are the same in any order, so they can take as many lanes as suit their masks. So can any
 * fold down columns, where more lanes share the work of finding each row. */
static int widest_lanes(const struct folding *f)
{
    enum { COLUMN_REGISTERS = 8 };
    int lanes = WORD_LANES, n_bytes = 0;
    for (int i = 0; i < f->layout.n_folds; i++) {
        enum dtype dtype = element_dtype(f, i);
        if (f->counts_bits)
            lanes = (int)min_i64(lanes, dtype == DTYPE_MASK ? bit_lanes(f->frame) : 0);
        n_bytes += (int)max_i64(dtype_size(dtype), 4) * (kind_of(f, i) == STATE_PLACE ? 2 : 1);
    }
    while (!f->counts_bits && lanes * n_bytes > COLUMN_REGISTERS * isas[f->ir->isa].vector_bytes)
        lanes /= 2;
    return (int)max_i64(row_is_costly(f->frame) ? 0 : row_limit_lanes(f->frame, lanes), FOLD_LANES);
}

/* At the first of these that the rows are long enough for: `lanes`, FOLD_LANES and 1. */
static void fold_with_lanes(const struct frame *frame, int lanes)
{
    struct folding f = folding_of(frame, lanes);
    struct ir_branch fits =
        ir_if(f.ir, ir_compare_with(f.ir, REL_GT | REL_EQ, frame->n_cols, lanes));
    (frame->key->folds_columns ? fold_columns : fold_rows)(&f);
    ir_else(f.ir, &fits);
    if (lanes > 1)
        fold_with_lanes(frame, lanes > FOLD_LANES ? FOLD_LANES : 1);
    ir_end_if(f.ir, &fits);
}

void fold_box(const struct frame *frame)
{
    struct folding f = folding_of(frame, 0);
    fold_with_lanes(frame, widest_lanes(&f));
}

static void finish_strips(const struct frame *frame, struct ir_value begin, struct ir_value end,
                          int lanes)
{
    struct folding f = folding_of(frame, lanes);
    struct ir_loop results = ir_for(f.ir, "results", begin, end, lanes);
    struct strip strip = {
        .frame = frame, .col = results.index, .lanes = lanes, .has_prefetched = true
    };
    for (int i = 0; i < f.layout.n_folds; i++)
        strip.values[f.layout.slots[i].node] =
            partial_result(f.ir, kind_of(&f, i), load_states(&f, i, strip.col, lanes));
    store_outputs(&strip, true);
    ir_end_for(f.ir, &results);
}

void fold_finish(const struct frame *frame)
{
    enum { LANES = 8 };
    struct ir *ir = frame->ir;
    struct frame results = *frame;
    for (int i = 0; i < frame->key->n_outputs; i++) {
        results.rows[i].array = frame->operands[i].array;
        results.rows[i].array.base =
            ir_offset(ir, results.rows[i].array.base, frame->operands[i].offset);
    }
    struct ir_value n_whole = ir_with(ir, LLVMAnd, frame->n_cols, -LANES);
    finish_strips(&results, ir_index(ir, 0), n_whole, LANES);
    finish_strips(&results, n_whole, frame->n_cols, 1);
}
