#include "codegen/ir/fold.h"

struct partial partial_of_none(struct ir *ir, enum fold_state kind, enum dtype dtype, int lanes)
{
    bool is_maximum = kind == STATE_MAXIMUM || kind == STATE_PLACE;
    uint64_t bits = is_maximum ? (uint64_t)integer_min(dtype) : fold_identities[kind][0];
    struct partial none = { { ir_constant(ir, dtype, lanes, bits) } };
    if (kind == STATE_PLACE)
        none.words[1] = ir_constant(ir, dtype, lanes, fold_identities[kind][1]);
    return none;
}

struct partial partial_widen(struct ir *ir, enum fold_state kind, struct partial narrow)
{
    struct ir_value *first = &narrow.words[0];
    *first = ir_convert(ir, *first, dtype_is_float(first->dtype) ? DTYPE_FLOAT64 : DTYPE_INT64);
    if (kind == STATE_EXACT_SUM) /* -0, since adding that is no work */
        narrow.words[1] = ir_real(ir, *first, -0.0);
    if (kind == STATE_PLACE)
        narrow.words[1] = ir_resize(ir, narrow.words[1], DTYPE_INT64);
    return narrow;
}

/* Knuth's two-sum finds exactly what the addition lost. */
static struct partial add_exactly(struct ir *ir, struct partial a, struct partial b)
{
    struct ir_value sum = ir_float_binary(ir, LLVMFAdd, a.words[0], b.words[0]);
    if (!a.words[1].ref)
        return (struct partial){ { sum } };
    struct ir_value from_b = ir_float_binary(ir, LLVMFSub, sum, a.words[0]);
    struct ir_value from_a = ir_float_binary(ir, LLVMFSub, sum, from_b);
    struct ir_value lost_of_a = ir_float_binary(ir, LLVMFSub, a.words[0], from_a);
    struct ir_value lost =
        ir_float_binary(ir, LLVMFAdd, lost_of_a, ir_float_binary(ir, LLVMFSub, b.words[0], from_b));
    return (struct partial){
        { sum, ir_float_binary(ir, LLVMFAdd, ir_float_binary(ir, LLVMFAdd, a.words[1], b.words[1]),
                               lost) }
    };
}

static struct partial take_better(struct ir *ir, struct partial a, struct partial b)
{
    struct ir_value a_place = a.words[1], b_place = b.words[1];
    a_place.dtype = b_place.dtype = dtype_integer(dtype_size(a_place.dtype), false);
    struct ir_value is_earlier = ir_compare(ir, REL_LT, b_place, a_place);
    struct ir_value wins_tie =
        ir_binary(ir, LLVMAnd, ir_compare(ir, REL_EQ, b.words[0], a.words[0]), is_earlier);
    struct ir_value wins =
        ir_binary(ir, LLVMOr, ir_compare(ir, REL_GT, b.words[0], a.words[0]), wins_tie);
    for (int i = 0; i < 2; i++)
        a.words[i] = ir_choose(ir, wins, b.words[i], a.words[i]);
    return a;
}

struct partial partial_merge(struct ir *ir, enum fold_state kind, struct partial a,
                             struct partial b)
{
    struct ir_value x = a.words[0], y = b.words[0];
    switch (kind) {
    case STATE_INTEGER_SUM:
    case STATE_INTEGER_PRODUCT:
        return (struct partial){ { ir_binary(ir, kind == STATE_INTEGER_SUM ? LLVMAdd : LLVMMul, x,
                                             y) } };
    case STATE_FLOAT_SUM:
    case STATE_FLOAT_PRODUCT:
        return (struct partial){ { ir_float_binary(
            ir, kind == STATE_FLOAT_SUM ? LLVMFAdd : LLVMFMul, x, y) } };
    case STATE_MAXIMUM:
        return (struct partial){ { ir_choose(ir, ir_compare(ir, REL_GT, x, y), x, y) } };
    case STATE_EXACT_SUM:
        return add_exactly(ir, a, b);
    default:
        return take_better(ir, a, b);
    }
}

/* With masks in registers of their own, this is one instruction. Otherwise it is cheaper to make
 * the other lanes zero, and the wait for the last merge is shorter too. */
struct partial partial_merge_where(struct ir *ir, enum fold_state kind, struct partial partial,
                                   struct partial more, struct ir_value mask)
{
    bool masks_result = isas[ir->isa].has_mask_registers;
    struct ir_value first = more.words[0];
    struct partial other =
        masks_result ? partial : partial_of_none(ir, kind, first.dtype, first.lanes);
    struct partial chosen = masks_result ? partial_merge(ir, kind, partial, more) : more;
    for (int i = 0; i < 2 && chosen.words[i].ref; i++)
        chosen.words[i] = ir_choose_number(ir, mask, chosen.words[i], other.words[i]);
    return masks_result ? chosen : partial_merge(ir, kind, partial, chosen);
}

struct partial partial_take_later(struct ir *ir, struct partial best, struct partial later,
                                  struct ir_value mask)
{
    struct ir_value is_none = ir_compare_with(ir, REL_LT, best.words[1], 0);
    struct ir_value wins =
        ir_binary(ir, LLVMOr, ir_compare(ir, REL_GT, later.words[0], best.words[0]), is_none);
    wins = ir_binary(ir, LLVMAnd, wins, mask);
    for (int i = 0; i < 2; i++)
        best.words[i] = ir_choose(ir, wins, later.words[i], best.words[i]);
    return best;
}

struct partial partial_merge_lanes(struct ir *ir, enum fold_state kind, struct partial partial)
{
    for (int half = partial.words[0].lanes / 2; half; half /= 2) {
        struct partial low = { 0 }, high = { 0 };
        for (int i = 0; i < 2 && partial.words[i].ref; i++) {
            low.words[i] = ir_slice(ir, partial.words[i], 0, half);
            high.words[i] = ir_slice(ir, partial.words[i], half, half);
        }
        partial = partial_merge(ir, kind, low, high);
    }
    return partial;
}

/* Once a sum is infinite, its error is NaN and means nothing. */
struct ir_value partial_result(struct ir *ir, enum fold_state kind, struct partial wide)
{
    if (kind != STATE_EXACT_SUM)
        return wide.words[kind == STATE_PLACE];
    struct ir_value sum = ir_float_binary(ir, LLVMFAdd, wide.words[0], wide.words[1]);
    return ir_choose(ir, ir_compare(ir, REL_UNORDERED, sum, sum), wide.words[0], sum);
}
