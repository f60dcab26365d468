/* The two entries of a kernel that reduces axes (`struct grid_folding`).
 *
 * Each thread merges its elements into wide partials, and then its group merges those. The shapes
 * and strides alone decide that order, so a float sum has the same bits in every run. */
#include "codegen/cuda/sinks.h"

/* What one thread does. */
struct folding {
    const struct frame *frame;
    struct ir *ir;
    struct fold_layout layout;
    struct ir_value n_members; /* of its group */
    struct ir_value member;    /* its own number there */
    struct ir_value result;
    struct ir_value part; /* past the last one for a thread that only fills its block */
    struct strip results; /* where its results are, and so how many lanes its partials have */
    struct ir_variable words[MAX_FOLDS][2];
};

#define FOR_EACH_WORD(f, fold, word)                                                               \
    for (int(word) = 0; (word) < fold_state_words((f)->layout.slots[fold].kind); (word)++)

static const struct node *fold_node(const struct folding *f, int fold)
{
    return &f->frame->key->nodes[f->layout.slots[fold].node];
}

static void folding_init(struct folding *f, const struct frame *frame)
{
    struct ir *ir = f->ir = frame->ir;
    f->frame = frame;
    fold_layout_init(&f->layout, frame->key->nodes, frame->key->n_nodes);
    struct ir_value shift = FRAME_ARGUMENT(frame, folding.group_shift), thread = thread_in_grid(ir);
    f->n_members = ir_binary(ir, LLVMShl, ir_index(ir, 1), shift);
    f->member = ir_binary(ir, LLVMAnd, thread, ir_with(ir, LLVMSub, f->n_members, 1));
    struct quotient group = divide_by_argument(
        ir, frame->args, ir_index(ir, offsetof(struct grid_args, folding.n_results)),
        ir_binary(ir, LLVMLShr, thread, shift));
    f->result = group.rest;
    f->part = group.whole;

    strip_init(&f->results, frame);
    if (frame->key->folds_columns)
        strip_seek(&f->results, f->result, frame->key->grid.lanes);
    else
        strip_seek_outer(&f->results, f->result);
    for (int i = 0; i < f->layout.n_folds; i++)
        FOR_EACH_WORD (f, i, word)
            f->words[i][word] =
                ir_variable(ir, "partial",
                            ir_constant(ir, fold_node(f, i)->dtype, f->results.extent.lanes,
                                        fold_identities[f->layout.slots[i].kind][word]));
}

static struct partial get(const struct folding *f, int fold)
{
    struct partial partial = { 0 };
    FOR_EACH_WORD (f, fold, word)
        partial.words[word] = ir_get(f->ir, f->words[fold][word]);
    return partial;
}

static void set(const struct folding *f, int fold, struct partial partial)
{
    FOR_EACH_WORD (f, fold, word)
        ir_set(f->ir, f->words[fold][word], partial.words[word]);
}

static void merge_into(const struct folding *f, int fold, struct partial more)
{
    set(f, fold, partial_merge(f->ir, f->layout.slots[fold].kind, get(f, fold), more));
}

static void merge_group(const struct folding *f)
{
    for (int i = 0; i < f->layout.n_folds; i++)
        set(f, i, group_merge(f->ir, f->layout.slots[i].kind, get(f, i), 1, f->n_members));
}

/* The wide partial of a strip: of all its lanes along a row, and of each lane down columns. `place`
 * is that of its first lane, or of each. */
static struct partial fold_strip(const struct folding *f, struct strip *strip, int fold,
                                 struct ir_value place)
{
    struct ir *ir = f->ir;
    enum fold_state kind = f->layout.slots[fold].kind;
    bool is_row = !f->frame->key->folds_columns;
    int lanes = strip->extent.lanes;
    struct ir_value value = strip_node(strip, fold_node(f, fold)->args[0]);
    struct ir_value mask = strip_mask(strip, fold_node(f, fold)->args[1]);
    if (value.dtype == DTYPE_MASK)
        value = ir_resize(ir, value, DTYPE_INT32);
    struct partial partial = partial_of_none(ir, kind, value.dtype, lanes);
    partial.words[0] = ir_choose(ir, mask, value, partial.words[0]);
    if (kind == STATE_PLACE) {
        struct ir_value positions = is_row ? ir_resize(ir, ir_lane_numbers(ir, lanes), value.dtype)
                                           : ir_constant(ir, value.dtype, lanes, 0);
        partial.words[1] = ir_choose(ir, mask, positions, partial.words[1]);
    }
    partial = partial_widen(ir, kind, is_row ? partial_merge_lanes(ir, kind, partial) : partial);
    if (kind == STATE_PLACE) {
        struct ir_value position = partial.words[1];
        place = ir_binary(ir, LLVMAdd, position, ir_splat(ir, place, position.lanes));
        partial.words[1] = ir_choose(ir, ir_compare_with(ir, REL_LT, position, 0), position, place);
    }
    return partial;
}

static void fold_elements(const struct folding *f, struct ir_value number)
{
    const struct kernel_key *key = f->frame->key;
    struct strip strip = f->results;
    if (key->folds_columns)
        strip_seek_outer(&strip, number);
    else
        strip_seek(&strip, number, key->grid.lanes);
    int nodes[MAX_FOLDS + MAX_KERNEL_OUTPUTS] = { 0 }, n_nodes = 0;
    for (int i = 0; i < f->layout.n_folds; i++)
        nodes[n_nodes++] = f->layout.slots[i].node;
    for (int i = 0; i < key->n_outputs; i++)
        nodes[n_nodes++] = key->outputs[i].value;
    strip_load(&strip, nodes, n_nodes);
    for (int i = 0; i < f->layout.n_folds; i++)
        merge_into(f, i, fold_strip(f, &strip, i, key->folds_columns ? number : strip.index));
    strip_store_outputs(&strip, false);
}

static struct ir_value state_address(const struct folding *f, struct ir_value part, int fold,
                                     int word)
{
    struct ir *ir = f->ir;
    struct ir_value item = ir_with(ir, LLVMAdd, ir_with(ir, LLVMMul, part, f->layout.n_words),
                                   f->layout.slots[fold].first_word + word);
    item = ir_binary(ir, LLVMMul, item, FRAME_ARGUMENT(f->frame, folding.n_results.value));
    struct ir_value offset =
        ir_with(ir, LLVMMul, ir_binary(ir, LLVMAdd, item, f->result), 8L * f->results.extent.lanes);
    return ir_binary(ir, LLVMAdd, FRAME_ARGUMENT(f->frame, scratch), offset);
}

static int state_alignment(const struct folding *f)
{
    return f->results.extent.lanes > 1 ? WIDE_BYTES : 8;
}

static void finish(const struct folding *f)
{
    struct strip results = f->results;
    for (int i = 0; i < f->layout.n_folds; i++)
        results.values[f->layout.slots[i].node] =
            partial_result(f->ir, f->layout.slots[i].kind, get(f, i));
    strip_store_outputs(&results, true);
}

static struct ir_branch if_leader(const struct folding *f, struct ir_value is_live)
{
    return ir_if(f->ir,
                 ir_binary(f->ir, LLVMAnd, is_live, ir_compare_with(f->ir, REL_EQ, f->member, 0)));
}

/* Down columns, a group is one thread. */
void fold_parts(const struct frame *frame)
{
    struct ir *ir = frame->ir;
    struct folding f;
    folding_init(&f, frame);
    bool folds_columns = frame->key->folds_columns;
    struct ir_value n_parts = FRAME_ARGUMENT(frame, folding.n_parts);
    struct ir_value is_live = ir_compare(ir, REL_LT, f.part, n_parts);
    struct ir_value end =
        folds_columns ? FRAME_ARGUMENT(frame, folding.n_outer) : FRAME_ARGUMENT(frame, n_strips);
    struct ir_value begin =
        ir_binary(ir, LLVMAdd, ir_binary(ir, LLVMMul, f.part, f.n_members), f.member);
    begin = ir_choose(ir, is_live, begin, end);
    struct turns turns = turns_begin(ir, begin, end, ir_binary(ir, LLVMMul, n_parts, f.n_members));
    fold_elements(&f, turns.index);
    turns_end(ir, &turns);
    if (!folds_columns)
        merge_group(&f);

    struct ir_branch leads = if_leader(&f, is_live);
    struct ir_branch is_whole = ir_if(ir, ir_compare_with(ir, REL_EQ, n_parts, 1));
    finish(&f);
    ir_else(ir, &is_whole);
    for (int i = 0; i < f.layout.n_folds; i++) {
        FOR_EACH_WORD (&f, i, word) {
            struct ir_value address = state_address(&f, f.part, i, word);
            gpu_store(ir, address, ir_get(ir, f.words[i][word]), state_alignment(&f));
        }
    }
    ir_end_if(ir, &is_whole);
    ir_end_if(ir, &leads);
}

/* A group for each result. */
void merge_parts(const struct frame *frame)
{
    struct ir *ir = frame->ir;
    struct folding f;
    folding_init(&f, frame);
    struct turns parts =
        turns_begin(ir, f.member, FRAME_ARGUMENT(frame, folding.n_parts), f.n_members);
    for (int i = 0; i < f.layout.n_folds; i++) {
        struct partial state = { 0 };
        FOR_EACH_WORD (&f, i, word)
            state.words[word] =
                gpu_load(ir, state_address(&f, parts.index, i, word), fold_node(&f, i)->dtype,
                         f.results.extent.lanes, state_alignment(&f));
        merge_into(&f, i, state);
    }
    turns_end(ir, &parts);
    merge_group(&f);
    struct ir_branch leads = if_leader(&f, ir_compare_with(ir, REL_EQ, f.part, 0));
    finish(&f);
    ir_end_if(ir, &leads);
}
