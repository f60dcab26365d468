#include "codegen/cpu/row.h"

#include "base/cleanup.h"
#include "codegen/cpu/member.h"

enum { NARROW_LANES = 8 };

/* Compile time grows with the registers that a strip goes through. A long expression on wide
 * elements fills them with fewer lanes too, so it gets no more than keep it within the budget. */
static int affordable_lanes(const struct frame *frame)
{
    enum { MAX_REGISTER_STEPS = 96 };
    const struct kernel_key *key = frame->key;
    int bytes_per_lane = 0, lanes = WORD_LANES;
    int widest = 0; /* of the dtypes that functions compute in */
    for (int i = 0; i < key->n_nodes; i++) {
        const struct node *node = &key->nodes[i];
        int size = node_n_args(node) ? dtype_size(key->nodes[node->args[0]].dtype) : 0;
        if (node_function_cost(node))
            widest = (int)max_i64(widest, max_i64(size, 4));
        /* A table is read lane by lane. For more than 2 bytes that is a loop, of a fixed length. */
        bool gathers = node->op == NODE_MEMBER && node->form == SET_TABLE && size == 2;
        bytes_per_lane += size * node_function_cost(node) / 2;
        bytes_per_lane += gathers ? isas[frame->ir->isa].vector_bytes : size;
        if (node->op == NODE_MEMBER && node->form != SET_TABLE)
            bytes_per_lane +=
                size * (node->form == SET_BUCKETS ? 6 : set_method_length(node->form) / 2);
    }
    /* A long chain of functions waits for its own results, unless two registers take turns. */
    int n_registers = row_is_costly(frame) ? 2 : 1;
    int least = (int)max_i64(widest ? n_registers * isas[frame->ir->isa].vector_bytes / widest : 0,
                             NARROW_LANES);
    while (lanes > least &&
           lanes * bytes_per_lane > MAX_REGISTER_STEPS * isas[frame->ir->isa].vector_bytes)
        lanes /= 2;
    return lanes;
}

static bool has_width(const struct frame *frame, int node)
{
    return frame->key->nodes[node].dtype != DTYPE_MASK && !frame->numbers[node].ref;
}

/* The most lanes at which a node is worth computing. Masks that are vectors are best narrowed in
 * full registers. But AVX-512's have no width, so it gains nothing by loading many cache lines of
 * an operand at once, and from memory Zen 4 then takes up to 2.5 times as long. Only a search wants
 * a register for each byte of its elements. */
static int useful_lanes(const struct frame *frame, int node)
{
    const struct kernel_key *key = frame->key;
    if (!isa_includes(frame->ir->isa, ISA_AVX512))
        return MAX_LANES;
    int widest = 1;
    for (int i = 0; i <= node; i++) {
        if (!node_needs(key->nodes, node, i))
            continue;
        if (is_search(&key->nodes[i]))
            return MAX_LANES;
        if (has_width(frame, i))
            widest = (int)max_i64(widest, dtype_size(key->nodes[i].dtype));
    }
    return isas[ISA_AVX512].vector_bytes / widest;
}

int value_lanes(const struct frame *frame, int node)
{
    int narrowest[MAX_NODES];
    for (int i = 0; i <= node; i++) {
        const struct node *each = &frame->key->nodes[i];
        narrowest[i] = has_width(frame, i) ? dtype_size(each->dtype) : 8;
        for (int k = 0; k < node_n_args(each); k++)
            narrowest[i] = (int)min_i64(narrowest[i], narrowest[each->args[k]]);
    }
    /* At least a byte of packed bits. */
    int64_t lanes = max_i64(isas[frame->ir->isa].vector_bytes / narrowest[node], 8);
    return (int)min_i64(lanes, useful_lanes(frame, node));
}

/* As many lanes as a register has bytes, so that even a mask of bytes fills one. On NEON, turning
 * two registers into bits costs hardly more than one. */
int bit_lanes(const struct frame *frame)
{
    return isas[frame->ir->isa].vector_bytes * (frame->ir->isa == ISA_NEON ? 2 : 1);
}

int mask_lanes(const struct frame *frame, int mask)
{
    return (int)min_i64(bit_lanes(frame), useful_lanes(frame, mask));
}

/* A strided operand moves lane by lane, and more lanes would only make its code longer. */
static bool has_strided_operand(const struct kernel_key *key)
{
    bool is_strided = false;
    for (int i = 0; i < key->n_outputs; i++)
        is_strided |= key->outputs[i].layout == LAYOUT_STRIDED && key_sink(key)->takes_value;
    for (int i = 0; i < key->n_nodes; i++)
        is_strided |= key->nodes[i].op == NODE_LOAD && key->nodes[i].form == LAYOUT_STRIDED;
    return is_strided;
}

int row_limit_lanes(const struct frame *frame, int lanes)
{
    return has_strided_operand(frame->key) ? NARROW_LANES
                                           : (int)min_i64(lanes, affordable_lanes(frame));
}

/* Whether a strip may start at any column, and overlap another. It may not where order or counts
 * matter, nor among packed bits, which are read as whole bytes. */
static bool may_start_anywhere(const struct kernel_key *key)
{
    bool may = !key_sink(key)->keeps_order && key_sink(key)->merge == MERGE_NOTHING;
    for (int i = 0; i < key->n_nodes; i++)
        may &= key->nodes[i].op != NODE_LOAD || key->nodes[i].dtype != DTYPE_MASK;
    return may;
}

static void cover_strips(const struct frame *frame, void (*visit)(struct strip *strip),
                         struct ir_value begin, struct ir_value end, int lanes)
{
    struct ir_loop cols = ir_for(frame->ir, "cols", begin, end, lanes);
    visit(&(struct strip){ .frame = frame, .col = cols.index, .lanes = lanes });
    ir_end_for(frame->ir, &cols);
}

/* Whole strips from `begin` on, and then if it may, one that overlaps them and ends with the row.
 * That is a second trip through the same loop, since a copy of it would double the compile. Returns
 * the first column that is left. */
static struct ir_value cover_overlapping(const struct frame *frame,
                                         void (*visit)(struct strip *strip), struct ir_value begin,
                                         int lanes)
{
    struct ir *ir = frame->ir;
    struct ir_variable next = ir_variable(ir, "next", begin);
    struct ir_variable stop = ir_variable(ir, "stop", ir_with(ir, LLVMAnd, frame->n_cols, -lanes));
    struct ir_loop trips = ir_loop(ir, "trips");
    struct ir_value end = ir_get(ir, stop);
    cover_strips(frame, visit, ir_get(ir, next), end, lanes);
    end = ir_choose(ir, ir_compare(ir, REL_GT, begin, end), begin, end);
    ir_while(ir, &trips, ir_compare(ir, REL_LT, end, frame->n_cols));
    ir_while(ir, &trips, ir_compare_with(ir, REL_GT, end, 0));
    ir_while(ir, &trips, ir_compare_with(ir, REL_GT, frame->may_repeat, 0));
    ir_set(ir, next, ir_with(ir, LLVMSub, frame->n_cols, lanes));
    ir_set(ir, stop, frame->n_cols);
    ir_end_loop(ir, &trips);
    return end;
}

/* With the length known, a store's tail is a strip for each bit of it, and has no loop. */
static void cover_baked_tail(const struct frame *frame, void (*visit)(struct strip *strip),
                             int lanes)
{
    uint32_t n_cols = frame->key->n_cols;
    for (int part = lanes / 2; part; part /= 2)
        if (n_cols & part)
            visit(&(struct strip){ frame, ir_index(frame->ir, n_cols & -(2U * part)), part });
}

/* A range that may hold every value costs an instruction more, which for elements of 4 or 8 bytes
 * is a tenth of a comparison's time. So wide strips do without it. In the rare run where such a
 * range does hold every value, their row is empty, and the narrow strips take it all. */
static struct frame for_wide_strips(const struct frame *frame)
{
    struct ir *ir = frame->ir;
    struct frame wide = *frame;
    for (int i = 0; i < frame->key->n_nodes && !frame->key->n_cols; i++) {
        struct ir_value *kept_bits = &wide.ranges[i].kept_bits;
        if (frame->key->nodes[i].op != NODE_BETWEEN || dtype_size(kept_bits->dtype) < 4)
            continue;
        struct ir_value holds_all = ir_compare_with(ir, REL_EQ, *kept_bits, 0);
        wide.n_cols = ir_choose(ir, holds_all, ir_index(ir, 0), wide.n_cols);
        *kept_bits = ir_not(ir, ir_constant(ir, kept_bits->dtype, 0, 0));
    }
    return wide;
}

bool row_is_costly(const struct frame *frame)
{
    return nodes_are_costly(frame->key->nodes, frame->key->n_nodes);
}

/* Each width is one more copy of the loop, so a costly one has no narrow strips. */
static int next_lanes(const struct frame *frame, int lanes)
{
    if (lanes > NARROW_LANES)
        return row_is_costly(frame) ? 1 : NARROW_LANES;
    return lanes / 8;
}

/* Wide strips, then narrow ones, then single elements. */
void cover_row(const struct frame *frame, int lanes, void (*visit)(struct strip *strip))
{
    struct ir *ir = frame->ir;
    uint32_t n_baked = frame->key->n_cols;
    bool is_free = may_start_anywhere(frame->key);
    struct ir_value begin = ir_index(ir, 0);
    lanes = row_limit_lanes(frame, lanes);
    while (lanes > NARROW_LANES && n_baked && (uint32_t)lanes > n_baked)
        lanes /= 2;
    struct frame wide = for_wide_strips(frame);
    for (; lanes; lanes = next_lanes(frame, lanes)) {
        const struct frame *own = lanes > NARROW_LANES ? &wide : frame;
        struct ir_value end = ir_with(ir, LLVMAnd, own->n_cols, -lanes);
        if (is_free && !n_baked && lanes > 1)
            end = cover_overlapping(own, visit, begin, lanes);
        else if (end.ref != begin.ref) /* or it is baked, and nothing is left for this width */
            cover_strips(own, visit, begin, end, lanes);
        if (is_free && n_baked) {
            cover_baked_tail(frame, visit, lanes);
            return;
        }
        begin = end;
    }
}

void visit_true_lanes(const struct strip *strip, struct ir_value bits,
                      void (*visit)(struct strip *one, struct ir_loop *loop))
{
    struct ir *ir = strip->frame->ir;
    struct ir_variable pending = ir_variable(ir, "pending", bits);
    struct ir_loop loop = ir_loop(ir, "selected");
    bits = ir_get(ir, pending);
    ir_while(ir, &loop, ir_compare_with(ir, REL_LT | REL_GT, bits, 0));
    visit(&(struct strip){ strip->frame,
                           ir_binary(ir, LLVMAdd, strip->col, ir_lowest_one(ir, bits)), 1 },
          &loop);
    ir_set(ir, pending, ir_binary(ir, LLVMAnd, bits, ir_with(ir, LLVMSub, bits, 1)));
    ir_end_loop(ir, &loop);
}
