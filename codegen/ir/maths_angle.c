#include "codegen/ir/maths_angle.h"

#include <math.h>

/* From here on, three parts of pi / 2 no longer do. */
static struct real huge_angle(struct real angle)
{
    return two_to(is_float32(angle) ? 17 : 45);
}

/* Cody and Waite's method: subtracts the multiple of each part in turn. The first is exact. */
static struct reduced_angle reduce_ordinary(struct real angle, int extra_quarters, bool needs_low)
{
    const double *half_pi = coefficients_of(angle)->half_pi;
    struct whole n = nearest_whole(angle, M_2_PI, extra_quarters);
    struct real r = residue(angle, n.number, lit(half_pi[0]));
    if (has_fma(angle) && !needs_low) {
        r = mad(n.number, lit(-half_pi[2]), mad(n.number, lit(-half_pi[1]), r));
        return (struct reduced_angle){ n.low_bits, { r } };
    }
    struct pair rest = pair_plus(exact_product(n.number, lit(-half_pi[1])), r);
    rest = exact_sum(rest.high, mad(n.number, lit(-half_pi[2]), rest.low));
    return (struct reduced_angle){ n.low_bits, rest };
}

/* The first 128 bits after the point of angle / (2 pi), by Payne and Hanek's method. The angle is
 * an integer times a power of 256. The bytes of 1 / (2 pi) that this power moves before the point
 * only add whole turns, so the integer is multiplied by the 24 bytes that follow them. */
static void fraction_of_turn(struct ir *ir, struct ir_value angle, struct ir_value words[2])
{
    enum { WINDOW_BYTES = 24, FRACTION_BITS = 52, BIAS = 1023 };
    const int64_t leading_one = INT64_C(1) << FRACTION_BITS;
    angle.dtype = DTYPE_INT64;
    struct ir_value exponent =
        ir_with(ir, LLVMSub, ir_with(ir, LLVMLShr, angle, FRACTION_BITS), BIAS + FRACTION_BITS);
    struct ir_value integer =
        ir_with(ir, LLVMOr, ir_with(ir, LLVMAnd, angle, leading_one - 1), leading_one);
    integer = ir_binary(ir, LLVMShl, integer, ir_with(ir, LLVMAnd, exponent, 7));
    struct ir_value start = ir_binary(ir, LLVMSub, ir_index(ir, TURN_FRACTION_BYTES - WINDOW_BYTES),
                                      ir_with(ir, LLVMAShr, exponent, 3));
    struct ir_array table =
        ir_table(ir, "turns_per_radian", turns_per_radian, sizeof turns_per_radian);
    struct ir_value window = ir_load(ir, table, start, WINDOW_BYTES);

    /* No dtype is this wide. */
    LLVMTypeRef wide = LLVMIntTypeInContext(ir->context, 8 * WINDOW_BYTES);
    LLVMValueRef factor = LLVMBuildBitCast(ir->builder, window.ref, wide, "");
    struct ir_value product = { LLVMBuildMul(
        ir->builder, factor, LLVMBuildZExt(ir->builder, integer.ref, wide, ""), "") };
    product = ir_reinterpret(ir, product, DTYPE_INT64, WINDOW_BYTES / 8);
    for (int i = 0; i < 2; i++)
        words[i] = ir_lane(ir, product, ir_index(ir, 2 - i));
}

/* The integer `digits` times 2^exponent, as a float64. */
static struct real weighed(struct ir *ir, struct ir_value digits, int exponent)
{
    return mul((struct real){ ir, ir_convert(ir, digits, DTYPE_FLOAT64) }, two_to(exponent));
}

/* For one finite angle, in float64. */
static struct reduced_angle reduce_huge(struct real angle)
{
    struct ir *ir = angle.ir;
    struct ir_value words[2];
    fraction_of_turn(ir, angle.value, words);
    struct ir_value quarters =
        ir_with(ir, LLVMLShr, ir_with(ir, LLVMAdd, words[0], INT64_C(1) << 61), 62);
    words[0] = ir_binary(ir, LLVMSub, words[0], ir_with(ir, LLVMShl, quarters, 62));

    /* What is left, in quarter turns, by pieces that a float64 holds exactly. */
    struct real top = weighed(ir, ir_with(ir, LLVMAnd, words[0], -1024), -62);
    struct ir_value middle = ir_with(ir, LLVMShl, ir_with(ir, LLVMAnd, words[0], 1023), 42);
    middle = ir_binary(ir, LLVMOr, middle, ir_with(ir, LLVMLShr, words[1], 22));
    struct pair rest = ordered_sum(top, weighed(ir, middle, -104));
    rest.low = add(rest.low, weighed(ir, ir_with(ir, LLVMAnd, words[1], (1 << 22) - 1), -126));

    const double *half_pi = float64_coefficients.half_pi;
    rest = pair_product(rest, (struct pair){ lit(half_pi[0]), lit(half_pi[1]) });
    return (struct reduced_angle){ { ir, quarters }, pair_normalised(rest) };
}

/* Huge angles are reduced one by one, in a function that all of a kernel's code shares, because a
 * copy at each use would be slow to compile. It works in place, on a record of two numbers and
 * these columns. */
enum column { ANGLES, QUARTERS, HIGHS, LOWS, N_COLUMNS };
enum { N_LANES_AT = 0, EXTRA_QUARTERS_AT = 8, COLUMNS_AT = 16 };

/* No longer than it must be, since a GPU reserves the stack for every thread that it could run. */
static int column_at(const struct ir *ir, int column)
{
    return COLUMNS_AT + column * 8 * ir->max_lanes;
}

static struct ir_array part_of(struct ir *ir, LLVMValueRef record, int offset, enum dtype dtype)
{
    return (struct ir_array){ ir_offset(ir, record, ir_index(ir, offset)), dtype,
                              LAYOUT_CONTIGUOUS };
}

static void put(struct ir *ir, LLVMValueRef record, int offset, struct ir_value index,
                struct ir_value value)
{
    ir_store(ir, part_of(ir, record, offset, value.dtype), index, value);
}

static void write_reducer(struct ir *ir, LLVMValueRef record, enum dtype dtype)
{
    struct ir_value n_lanes = ir_field(ir, record, N_LANES_AT, DTYPE_INT64);
    struct ir_loop lanes = ir_for(ir, "huge_angles", ir_index(ir, 0), n_lanes, 1);
    struct ir_array angles = part_of(ir, record, column_at(ir, ANGLES), dtype);
    struct real angle = { ir, ir_load(ir, angles, lanes.index, 0) };
    struct condition is_huge = is(angle, REL_GT, huge_angle(angle));
    struct ir_branch huge = ir_if(ir, both(is_huge, is(angle, REL_LT, lit(INFINITY))).mask);

    struct reduced_angle reduced = reduce_huge(converted(angle, DTYPE_FLOAT64));
    struct real high = converted(reduced.rest.high, dtype);
    struct real low = add(sub(reduced.rest.high, converted(high, DTYPE_FLOAT64)), reduced.rest.low);
    struct ir_value extra = ir_field(ir, record, EXTRA_QUARTERS_AT, DTYPE_INT64);
    struct ir_value quarters = ir_binary(ir, LLVMAdd, reduced.quarters.value, extra);
    put(ir, record, column_at(ir, QUARTERS), lanes.index, ir_resize(ir, quarters, dtype));
    put(ir, record, column_at(ir, HIGHS), lanes.index, high.value);
    put(ir, record, column_at(ir, LOWS), lanes.index, converted(low, dtype).value);

    ir_end_if(ir, &huge);
    ir_end_for(ir, &lanes);
    ir_return(ir, ir_index(ir, 0));
}

static LLVMValueRef reducer_for(struct ir *ir, enum dtype dtype)
{
    const char *name = dtype == DTYPE_FLOAT32 ? "reduce_huge_float32" : "reduce_huge_float64";
    if (!LLVMGetNamedFunction(ir->module, name)) {
        LLVMValueRef caller = ir->function;
        LLVMBasicBlockRef place = LLVMGetInsertBlock(ir->builder);
        write_reducer(ir, ir_begin_function(ir, name), dtype);
        LLVMSetLinkage(ir->function, LLVMInternalLinkage);
        ir->function = caller;
        LLVMPositionBuilderAtEnd(ir->builder, place);
    }
    return LLVMGetNamedFunction(ir->module, name);
}

/* One for each function, on its stack, however many angles it reduces. */
static LLVMValueRef shared_record(struct ir *ir)
{
    LLVMTypeRef type = LLVMArrayType2(ir_type(ir, DTYPE_UINT8, 0), column_at(ir, N_COLUMNS));
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(ir->function);
    LLVMValueRef each = LLVMGetFirstInstruction(entry);
    for (; LLVMIsAAllocaInst(each); each = LLVMGetNextInstruction(each))
        if (LLVMGetAllocatedType(each) == type)
            return each;
    LLVMBasicBlockRef place = LLVMGetInsertBlock(ir->builder);
    LLVMPositionBuilder(ir->builder, entry, each);
    LLVMValueRef record = LLVMBuildAlloca(ir->builder, type, "angles");
    LLVMPositionBuilderAtEnd(ir->builder, place);
    return record;
}

struct reduced_angle angle_reduce(struct real angle, int extra_quarters, bool needs_low)
{
    struct ir *ir = angle.ir;
    struct reduced_angle reduced = reduce_ordinary(angle, extra_quarters, needs_low);
    struct real *columns[N_COLUMNS] = { &angle, &reduced.quarters, &reduced.rest.high,
                                        &reduced.rest.low };
    int n_columns = needs_low ? N_COLUMNS : LOWS, lanes = angle.value.lanes;
    struct ir_variable results[N_COLUMNS];
    for (int i = QUARTERS; i < n_columns; i++)
        results[i] = variable("reduced", *columns[i]);

    struct ir_branch rare = if_rarely(is(angle, REL_GT, huge_angle(angle)));
    LLVMValueRef record = shared_record(ir);
    struct ir_value first = ir_index(ir, 0);
    put(ir, record, N_LANES_AT, first, ir_index(ir, lanes ? lanes : 1));
    put(ir, record, EXTRA_QUARTERS_AT, first, ir_index(ir, extra_quarters));
    for (int i = 0; i < n_columns; i++)
        put(ir, record, column_at(ir, i), first, columns[i]->value);
    LLVMValueRef reducer = reducer_for(ir, angle.value.dtype);
    LLVMBuildCall2(ir->builder, LLVMGlobalGetValueType(reducer), reducer, &record, 1, "");
    for (int i = QUARTERS; i < n_columns; i++) {
        struct ir_array column = part_of(ir, record, column_at(ir, i), angle.value.dtype);
        ir_set(ir, results[i], ir_load(ir, column, first, lanes));
    }
    ir_end_if(ir, &rare);

    for (int i = QUARTERS; i < n_columns; i++)
        *columns[i] = get(ir, results[i]);
    return reduced;
}
