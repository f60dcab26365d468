/* Stores a value for each element. A choice, which a fill is too, has quicker ways of its own. */
#include "base/cleanup.h"
#include "codegen/cpu/row.h"
#include "codegen/cpu/sinks.h"
#include "codegen/cpu/strip.h"

static bool is_leaf(const struct node *node)
{
    return node->op == NODE_LOAD || node->op == NODE_SCALAR;
}

/* The choice that is the kernel's only output, or NULL. */
static const struct node *sole_choice(const struct kernel_key *key)
{
    const struct node *value = &key->nodes[key->outputs[0].value];
    return key->n_outputs == 1 && value->op == NODE_CHOOSE ? value : NULL;
}

static int output_lanes(const struct frame *frame)
{
    int lanes = row_is_costly(frame) ? row_limit_lanes(frame, WORD_LANES) : 0;
    for (int i = 0; i < frame->key->n_outputs; i++)
        lanes = (int)max_i64(lanes, value_lanes(frame, frame->key->outputs[i].value));
    return lanes;
}

/* The lanes to compute at once. A plain choice by a mask of bytes takes one register of its output:
 * AVX2 widens bytes as it loads them, where a tested register of them takes two shuffles a part. */
static int group_lanes(const struct frame *frame)
{
    const struct kernel_key *key = frame->key;
    const struct node *choice = sole_choice(key);
    if (frame->ir->isa == ISA_AVX2 && choice && key->outputs[0].layout == LAYOUT_CONTIGUOUS &&
        is_leaf(&key->nodes[choice->args[0]]) && is_leaf(&key->nodes[choice->args[1]])) {
        const struct node *mask = node_stored_mask(key->nodes, choice->args[2]);
        if (mask && dtype_size(mask->dtype) == 1)
            return isas[ISA_AVX2].vector_bytes / dtype_size(choice->dtype);
    }
    return output_lanes(frame);
}

/* Every value is computed before any is stored, since an output may be an input too. */
static void store_groups(struct strip *strip)
{
    const struct frame *frame = strip->frame;
    const struct kernel_key *key = frame->key;
    int lanes = (int)min_i64(group_lanes(frame), strip->lanes);
    prefetch_inputs(strip);
    for (int first = 0; first < strip->lanes; first += lanes) {
        struct strip group = strip_part(strip, first, lanes);
        struct ir_value values[MAX_KERNEL_OUTPUTS];
        for (int i = 0; i < key->n_outputs; i++)
            values[i] = strip_value(&group, key->outputs[i].value);
        for (int i = 0; i < key->n_outputs; i++)
            ir_store(frame->ir, frame->rows[i].array, group.col, values[i]);
    }
}

enum { MAX_GROUPS = 8 };

/* The groups of a strip of the only output. */
struct groups {
    int n;
    struct ir_value values[MAX_GROUPS];
};

static void put_groups(const struct strip *strip, const struct groups *groups,
                       void (*put)(struct ir *, struct ir_array, struct ir_value, struct ir_value))
{
    struct ir *ir = strip->frame->ir;
    for (int i = 0; i < groups->n; i++)
        put(ir, strip->frame->rows[0].array,
            ir_with(ir, LLVMAdd, strip->col, (int64_t)i * groups->values[i].lanes),
            groups->values[i]);
}

/* The kernel tests the address itself, since a row's last strip may start anywhere. */
static struct ir_value may_stream(const struct strip *strip, struct ir_value value)
{
    const struct frame *frame = strip->frame;
    struct ir *ir = frame->ir;
    struct ir_value excess = ir_with(ir, LLVMAnd, ir_address(ir, frame->rows[0].array, strip->col),
                                     ir_stream_bytes(ir, value) - 1);
    return ir_compare_with(
        ir, REL_EQ,
        ir_binary(ir, LLVMOr, excess, ir_with(ir, LLVMXor, frame->distance, DISTANCE_STREAMED)), 0);
}

/* A plain store must first read its cache line from memory, and a streamed one need not. */
static void store_or_stream(struct strip *strip)
{
    const struct frame *frame = strip->frame;
    struct ir *ir = frame->ir;
    int lanes = (int)min_i64(group_lanes(frame), strip->lanes);
    struct groups groups = { strip->lanes / lanes };
    strip->has_prefetched = true;
    for (int i = 0; i < groups.n; i++) {
        struct strip group = strip_part(strip, i * lanes, lanes);
        groups.values[i] = strip_value(&group, frame->key->outputs[0].value);
    }
    struct ir_branch far = begin_prefetch(strip);
    struct ir_branch streamed = ir_if(ir, may_stream(strip, groups.values[0]));
    put_groups(strip, &groups, ir_stream);
    ir_else(ir, &streamed);
    prefetch_ahead(ir, frame->rows[0].array, strip->col, strip->lanes);
    put_groups(strip, &groups, ir_store);
    ir_end_if(ir, &streamed);
    ir_else(ir, &far);
    put_groups(strip, &groups, ir_store);
    ir_end_if(ir, &far);
}

/* Only where memory can be what holds the kernel up, since it adds to the compile. */
static bool is_worth_streaming(const struct frame *frame)
{
    const struct kernel_key *key = frame->key;
    return isas[frame->ir->isa].can_stream && key->n_outputs == 1 && !key->n_cols &&
           key->outputs[0].layout == LAYOUT_CONTIGUOUS && !row_is_costly(frame);
}

/* Only the widest loop streams. That of a fill can have more values than there are registers. */
static void store_strip(struct strip *strip)
{
    const struct frame *frame = strip->frame;
    if (!is_worth_streaming(frame) || strip->lanes < row_limit_lanes(frame, output_lanes(frame))) {
        store_groups(strip);
        return;
    }
    int lanes = (int)min_i64((int64_t)MAX_GROUPS * group_lanes(frame), strip->lanes);
    for (int first = 0; first < strip->lanes; first += lanes) {
        struct strip part = strip_part(strip, first, lanes);
        store_or_stream(&part);
    }
}

/* Whether this is a fill that, in place, skips the elements where its mask is false. Looking for
 * those in a mask of bytes pays only where the elements are much wider. */
static bool may_skip(const struct kernel_key *key)
{
    const struct node *choice = sole_choice(key);
    if (!choice || key->nodes[choice->args[1]].op != NODE_LOAD)
        return false;
    const struct node *mask = node_stored_mask(key->nodes, choice->args[2]);
    return mask && 4 * dtype_size(mask->dtype) <= dtype_size(choice->dtype);
}

static void store_arm(struct strip *strip, int which)
{
    const struct frame *frame = strip->frame;
    ir_store(frame->ir, frame->rows[0].array, strip->col,
             strip_value(strip, frame->key->nodes[frame->key->outputs[0].value].args[which]));
}

static void fill_one(struct strip *one, struct ir_loop *loop)
{
    (void)loop;
    store_arm(one, 0);
}

/* Whether this strip and the few before it are all false. To ask of one strip alone would be a
 * coin toss for the branch predictor, at about one element in a hundred. */
static struct ir_value is_in_long_gap(const struct frame *frame, struct ir_value bits)
{
    enum { MIN_GAP_STRIPS = 7 };
    struct ir *ir = frame->ir;
    struct ir_value is_empty = ir_resize(ir, ir_compare_with(ir, REL_EQ, bits, 0), DTYPE_INT64);
    struct ir_value history =
        ir_binary(ir, LLVMOr, ir_with(ir, LLVMShl, ir_get(ir, frame->empty_strips), 1), is_empty);
    ir_set(ir, frame->empty_strips, history);
    return ir_compare_with(ir, REL_EQ,
                           ir_with(ir, LLVMAnd, ir_not(ir, history), (1 << MIN_GAP_STRIPS) - 1), 0);
}

static void fill_strip(struct strip *strip)
{
    const struct frame *frame = strip->frame;
    struct ir *ir = frame->ir;
    if (strip->lanes <= 8) {
        store_groups(strip);
        return;
    }
    int mask = frame->key->nodes[frame->key->outputs[0].value].args[2];
    struct ir_value bits = strip_bits(strip, mask);
    struct ir_value in_place = ir_compare_with(ir, REL_GT, frame->in_place, 0);
    bool is_packed = node_stored_mask(frame->key->nodes, mask)->dtype == DTYPE_MASK;
    struct ir_value skips = is_packed ? ir_compare_with(ir, REL_LT | REL_EQ,
                                                        ir_count_ones(ir, bits), most_sparse(strip))
                                      : is_in_long_gap(frame, bits);
    struct ir_branch sparse = ir_if(ir, ir_binary(ir, LLVMAnd, in_place, skips));
    if (is_packed)
        visit_true_lanes(strip, bits, fill_one);
    ir_else(ir, &sparse);
    store_strip(strip);
    ir_end_if(ir, &sparse);
}

static void store_chosen(struct strip *strip)
{
    store_arm(strip, 0);
}

static void store_kept(struct strip *strip)
{
    store_arm(strip, 1);
}

/* A choice that is the same all along a row reads only one side, and in place leaves the other. */
static void choose_row(const struct frame *frame, int mask)
{
    struct ir *ir = frame->ir;
    struct ir_branch chosen = ir_if(ir, row_is_true(frame, mask));
    cover_row(frame, output_lanes(frame), store_chosen);
    ir_else(ir, &chosen);
    struct ir_branch elsewhere = ir_if(ir, ir_compare_with(ir, REL_EQ, frame->in_place, 0));
    cover_row(frame, output_lanes(frame), store_kept);
    ir_end_if(ir, &elsewhere);
    ir_end_if(ir, &chosen);
}

void store_row(const struct frame *frame)
{
    const struct node *choice = sole_choice(frame->key);
    if (choice && node_is_uniform(frame->key->nodes, choice->args[2]))
        choose_row(frame, choice->args[2]);
    else if (may_skip(frame->key))
        cover_row(frame, WORD_LANES, fill_strip);
    else
        cover_row(frame, output_lanes(frame), store_strip);
}
