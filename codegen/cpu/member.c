#include "codegen/cpu/member.h"

#include "codegen/cpu/bits.h"
#include "codegen/cpu/buckets.h"
#include "codegen/cpu/shuffle.h"

#include <assert.h>
#include <stdlib.h>

/* The table's fields, loaded once for the whole entry. */
struct set_args {
    enum set_method method;
    struct ir_value has_members;
    struct ir_value listed[MAX_LISTED_MEMBERS];
    struct bucket_args buckets;
    struct ir_value base, span;
    struct ir_array filter;
    struct ir_value low_factor, high_factor, filter_shift;
    struct ir_value halves[2]; /* of the filter of a set of bytes */
    struct ir_array slots;
    struct ir_value has_slots, slot_factor, slot_mask;
};

#define FIELD(name, dtype) ir_field(ir, table, offsetof(struct set_table, name), dtype)
#define POINTER(name) ir_pointer_field(ir, table, offsetof(struct set_table, name))

struct set_args *load_set(const struct frame *frame, const struct node *node)
{
    struct ir *ir = frame->ir;
    enum dtype dtype = dtype_integer(dtype_size(frame->key->nodes[node->args[0]].dtype), false);
    LLVMValueRef table = ir_pointer_field(
        ir, frame->args, offsetof(struct kernel_args, sets) + node->detail * sizeof(void *));
    struct set_args *set = calloc(1, sizeof *set);
    assert(set); /* LLVM too ends the worker when memory runs out */
    set->method = node->form;
    set->has_members = ir_compare_with(ir, REL_GT, FIELD(has_members, DTYPE_UINT64), 0);
    for (int i = 0; i < MAX_LISTED_MEMBERS; i++)
        set->listed[i] =
            ir_field(ir, table, offsetof(struct set_table, listed) + i * sizeof(uint64_t), dtype);
    set->buckets = load_buckets(ir, table);
    set->base = FIELD(base, dtype);
    set->span = FIELD(span, dtype);
    set->filter = (struct ir_array){ POINTER(filter), DTYPE_UINT32 };
    set->low_factor = FIELD(low_factor, DTYPE_UINT32);
    set->high_factor = FIELD(high_factor, DTYPE_UINT32);
    set->filter_shift = FIELD(filter_shift, DTYPE_UINT32);
    set->slots = (struct ir_array){ POINTER(slots), DTYPE_UINT64 };
    set->has_slots = ir_compare_with(ir, REL_GT, FIELD(slots, DTYPE_UINT64), 0);
    set->slot_factor = FIELD(slot_factor, DTYPE_UINT64);
    set->slot_mask = FIELD(slot_mask, DTYPE_UINT64);
    for (int i = 0; i < 2 && dtype == DTYPE_UINT8 && set->method == SET_TABLE; i++)
        set->halves[i] = ir_load(ir, (struct ir_array){ set->filter.base, DTYPE_UINT8 },
                                 ir_index(ir, 16L * i), 16);
    return set;
}

static struct ir_value with_number(struct ir *ir, LLVMOpcode opcode, struct ir_value a,
                                   struct ir_value number)
{
    return ir_binary(ir, opcode, a, ir_splat(ir, number, a.lanes));
}

static struct ir_value in_list(struct ir *ir, const struct set_args *set, struct ir_value x)
{
    struct ir_value found = element_is_among(ir, x, set->listed, set_method_length(set->method));
    return with_number(ir, LLVMAnd, found, set->has_members);
}

static struct ir_value in_filter(struct ir *ir, const struct set_args *set, struct ir_value index)
{
    struct ir_value words = ir_gather(ir, set->filter, ir_with(ir, LLVMLShr, index, 5));
    /* Moved to the sign, which is all that a blend or a movemask looks at. */
    struct ir_value moved =
        ir_binary(ir, LLVMShl, words, ir_with(ir, LLVMAnd, ir_not(ir, index), 31));
    moved.dtype = DTYPE_INT32;
    return ir_compare_with(ir, REL_LT, moved, 0);
}

/* set_slot(), then the first slot from there that is empty or holds `d`. */
static struct ir_value probe(struct ir *ir, const struct set_args *set, struct ir_value d)
{
    struct ir_value mixed = ir_binary(ir, LLVMMul, d, set->slot_factor);
    mixed = ir_binary(ir, LLVMXor, mixed, ir_with(ir, LLVMLShr, mixed, 32));
    struct ir_variable slot =
        ir_variable(ir, "slot", ir_swap_bytes(ir, ir_binary(ir, LLVMMul, mixed, set->slot_factor)));
    struct ir_loop loop = ir_loop(ir, "probe");
    struct ir_value at = ir_binary(ir, LLVMAnd, ir_get(ir, slot), set->slot_mask);
    struct ir_value held = ir_load(ir, set->slots, at, 0);
    ir_set(ir, slot, ir_with(ir, LLVMAdd, at, 1));
    ir_while(ir, &loop, ir_compare(ir, REL_LT | REL_GT, held, d));
    ir_while(ir, &loop, ir_compare_with(ir, REL_GT, held, 0));
    ir_end_loop(ir, &loop);
    return ir_compare(ir, REL_EQ, held, d);
}

/* Clears the lanes that passed the filter by chance. */
static struct ir_value confirm(struct ir *ir, const struct set_args *set, struct ir_value d,
                               struct ir_value candidates)
{
    struct ir_variable found = ir_variable(ir, "found", candidates);
    struct ir_variable pending = ir_variable(ir, "pending", candidates);
    struct ir_loop loop = ir_loop(ir, "candidates");
    struct ir_value bits = ir_get(ir, pending);
    ir_while(ir, &loop, ir_compare_with(ir, REL_LT | REL_GT, bits, 0));
    struct ir_value lane = ir_lowest_one(ir, bits);
    struct ir_value is_absent =
        ir_not(ir, probe(ir, set, ir_resize(ir, ir_lane(ir, d, lane), DTYPE_UINT64)));
    struct ir_value cleared = ir_binary(ir, LLVMShl, ir_resize(ir, is_absent, DTYPE_INT64), lane);
    ir_set(ir, found, ir_binary(ir, LLVMXor, ir_get(ir, found), cleared));
    ir_set(ir, pending, ir_binary(ir, LLVMAnd, bits, ir_with(ir, LLVMSub, bits, 1)));
    ir_end_loop(ir, &loop);
    return ir_get(ir, found);
}

static struct ir_value high_half(struct ir *ir, struct ir_value d)
{
    return ir_resize(ir, ir_with(ir, LLVMLShr, d, 32), DTYPE_UINT32);
}

/* Whatever lies outside the span looks at the clear bit just past it. */
static struct ir_value in_bitmap(struct ir *ir, const struct set_args *set, struct ir_value d)
{
    struct ir_value index = ir_resize(ir, d, DTYPE_UINT32);
    struct ir_value past =
        ir_splat(ir, ir_with(ir, LLVMAdd, ir_resize(ir, set->span, DTYPE_UINT32), 1), d.lanes);
    if (d.dtype == DTYPE_UINT64)
        index = ir_choose(ir, ir_compare_with(ir, REL_EQ, high_half(ir, d), 0), index, past);
    return in_filter(ir, set, ir_minimum(ir, index, past));
}

static struct ir_value passes_hashed_filter(struct ir *ir, const struct set_args *set,
                                            struct ir_value d)
{
    struct ir_value hash =
        with_number(ir, LLVMMul, ir_resize(ir, d, DTYPE_UINT32), set->low_factor);
    if (d.dtype == DTYPE_UINT64)
        hash = ir_binary(ir, LLVMAdd, hash,
                         with_number(ir, LLVMMul, high_half(ir, d), set->high_factor));
    return in_filter(ir, set, with_number(ir, LLVMLShr, hash, set->filter_shift));
}

static struct ir_value in_table(struct ir *ir, const struct set_args *set, struct ir_value x)
{
    if (x.dtype == DTYPE_UINT8 && shuffle_can_look_up(ir->isa))
        return shuffle_test_bits(ir, set->halves, x);
    if (dtype_size(x.dtype) <= 2)
        return in_filter(ir, set, ir_resize(ir, x, DTYPE_UINT32));

    struct ir_value d = with_number(ir, LLVMSub, x, set->base);
    struct ir_variable found = ir_variable(ir, "found", ir_index(ir, 0));
    struct ir_branch hashed = ir_if(ir, set->has_slots);
    ir_set(ir, found, confirm(ir, set, d, mask_to_bits(ir, passes_hashed_filter(ir, set, d))));
    ir_else(ir, &hashed);
    ir_set(ir, found, mask_to_bits(ir, in_bitmap(ir, set, d)));
    ir_end_if(ir, &hashed);
    return bits_to_mask(ir, ir_get(ir, found), x.lanes);
}

struct ir_value test_member(struct ir *ir, const struct set_args *set, struct ir_value x)
{
    x = element_member_bits(ir, x);
    if (set->method == SET_BUCKETS)
        return in_buckets(ir, &set->buckets, x);
    return set->method == SET_TABLE ? in_table(ir, set, x) : in_list(ir, set, x);
}
