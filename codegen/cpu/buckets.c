/* A register of elements is split into a register for each of their bytes. One shuffle then looks
 * that byte up for all of them, so the cost follows the set's depth and not its size. */
#include "codegen/cpu/buckets.h"

#include "base/cleanup.h"
#include "codegen/cpu/bits.h"
#include "codegen/cpu/shuffle.h"

enum { GROUP_BYTES = 16, MAX_SIZE = 8 };

/* LLVM would not move these splats out of a loop that has another inside it. */
struct bucket_args load_buckets(struct ir *ir, LLVMValueRef table)
{
    struct bucket_args set = {
        .depth = ir_field(ir, table, offsetof(struct set_table, depth), DTYPE_INT64),
        .layers = ir_pointer_field(ir, table, offsetof(struct set_table, layers)),
    };
    for (int k = 0; k < COUNT_OF(set.factors); k++) {
        size_t at = offsetof(struct set_table, bucket_factors) + k * sizeof(uint16_t);
        set.factors[k] =
            ir_splat(ir, ir_field(ir, table, at, DTYPE_UINT16), isas[ir->isa].vector_bytes / 2);
    }
    return set;
}

/* From the elements' 16-bit words, lowest first. */
static struct ir_value bucket_of(struct ir *ir, const struct bucket_args *set,
                                 const struct ir_value *words, int n_words)
{
    struct ir_value sum = ir_constant(ir, DTYPE_UINT16, words->lanes, 0);
    for (int k = 0; k < n_words; k++) {
        struct ir_value factor = set->factors[k];
        while (factor.lanes < words->lanes)
            factor = ir_join(ir, factor, factor);
        factor = ir_slice(ir, factor, 0, words->lanes);
        sum = ir_binary(ir, LLVMAdd, sum, ir_binary(ir, LLVMMul, words[k], factor));
    }
    return ir_with(ir, LLVMLShr, sum, BUCKET_SHIFT);
}

static struct ir_loop for_layers(struct ir *ir, const struct bucket_args *set)
{
    struct ir_value n_bytes = ir_with(ir, LLVMMul, set->depth, sizeof(struct set_layer));
    return ir_for(ir, "layers", ir_index(ir, 0), n_bytes, sizeof(struct set_layer));
}

/* For a few elements, and where there is no shuffle of bytes. */
static struct ir_value search_by_lanes(struct ir *ir, const struct bucket_args *set,
                                       struct ir_value x)
{
    int size = dtype_size(x.dtype);
    struct ir_value words[MAX_SIZE / 2] = { 0 };
    for (int k = 0; k < size / 2; k++)
        words[k] = ir_resize(ir, ir_with(ir, LLVMLShr, x, 16L * k), DTYPE_UINT16);
    struct ir_value places = ir_with(
        ir, LLVMMul, ir_resize(ir, bucket_of(ir, set, words, size / 2), DTYPE_UINT32), 8 / size);

    struct ir_variable found = ir_variable(ir, "found", ir_index(ir, 0));
    struct ir_loop layers = for_layers(ir, set);
    struct ir_array members = { ir_offset(ir, set->layers, layers.index), x.dtype };
    struct ir_value equal = ir_compare(ir, REL_EQ, x, ir_gather(ir, members, places));
    ir_set(ir, found, ir_binary(ir, LLVMOr, ir_get(ir, found), mask_to_bits(ir, equal)));
    ir_end_for(ir, &layers);
    return bits_to_mask(ir, ir_get(ir, found), x.lanes);
}

/* x86 narrows two registers into one a group of 16 bytes at a time, and to put the lanes back in
 * order would cost more than the narrowing. So they stay as they fall, until the end. This is the
 * lane that falls to place `i`, where a register has `n_bytes` and an element `size`. */
static int fallen_lane(int i, int n_bytes, int size)
{
    int n_in_group = GROUP_BYTES / size, n_in_register = n_bytes / size;
    int second = i % (2 * n_in_register) % (2 * n_in_group) / n_in_group;
    int group = i % (2 * n_in_register) / (2 * n_in_group);
    return i / (2 * n_in_register) * (2 * n_in_register) + second * n_in_register +
           group * n_in_group + i % n_in_group;
}

/* The low or the high half of each element. There are as many as a register has bytes. */
static struct ir_value half_of(struct ir *ir, struct ir_value x, int which)
{
    int size = dtype_size(x.dtype), picks[MAX_LANES];
    for (int i = 0; i < x.lanes; i++)
        picks[i] = 2 * fallen_lane(i, x.lanes, size) + which;
    struct ir_value halves = ir_reinterpret(ir, x, dtype_integer(size / 2, false), 2 * x.lanes);
    return ir_pick(ir, halves, picks, x.lanes);
}

static void split_all(struct ir *ir, struct ir_value *parts, int n_parts)
{
    for (int k = n_parts - 1; k >= 0; k--) {
        struct ir_value whole = parts[k];
        for (int which = 0; which < 2; which++)
            parts[2 * k + which] = half_of(ir, whole, which);
    }
}

static struct ir_value in_first_order(struct ir *ir, struct ir_value bytes, int size)
{
    int picks[MAX_LANES];
    for (int i = 0; i < bytes.lanes; i++) {
        int lane = i;
        for (int narrowed = 2; narrowed <= size; narrowed *= 2)
            lane = fallen_lane(lane, bytes.lanes, narrowed);
        picks[lane] = i;
    }
    return ir_pick(ir, bytes, picks, bytes.lanes);
}

static struct ir_value search_by_bytes(struct ir *ir, const struct bucket_args *set,
                                       struct ir_value x)
{
    int size = dtype_size(x.dtype);
    struct ir_value parts[MAX_SIZE] = { x };
    for (int n = 1; n < size / 2; n *= 2)
        split_all(ir, parts, n);
    struct ir_value bucket = half_of(ir, bucket_of(ir, set, parts, size / 2), 0);
    split_all(ir, parts, size / 2);

    struct ir_value none = ir_constant(ir, DTYPE_INT8, x.lanes, 0), all = ir_not(ir, none);
    struct ir_variable found = ir_variable(ir, "found", none);
    struct ir_loop layers = for_layers(ir, set);
    struct ir_array bytes = { ir_offset(ir, set->layers, layers.index), DTYPE_UINT8 };
    struct ir_value equal = ir_constant(ir, DTYPE_MASK, x.lanes, 1);
    for (int k = 0; k < size; k++) {
        int64_t at = offsetof(struct set_layer, bytes) + (size_t)k * N_BUCKETS;
        struct ir_value held =
            shuffle_look_up(ir, ir_load(ir, bytes, ir_index(ir, at), N_BUCKETS), bucket);
        equal = ir_binary(ir, LLVMAnd, equal, ir_compare(ir, REL_EQ, parts[k], held));
    }
    ir_set(ir, found, ir_binary(ir, LLVMOr, ir_get(ir, found), ir_choose(ir, equal, all, none)));
    ir_end_for(ir, &layers);
    return ir_compare_with(ir, REL_LT, in_first_order(ir, ir_get(ir, found), size), 0);
}

struct ir_value in_buckets(struct ir *ir, const struct bucket_args *set, struct ir_value x)
{
    if (!shuffle_can_look_up(ir->isa) || x.lanes < GROUP_BYTES)
        return search_by_lanes(ir, set, x);
    int half = x.lanes / 2;
    if (x.lanes <= isas[ir->isa].vector_bytes)
        return search_by_bytes(ir, set, x);
    struct ir_value low = in_buckets(ir, set, ir_slice(ir, x, 0, half));
    return ir_join(ir, low, in_buckets(ir, set, ir_slice(ir, x, half, half)));
}
