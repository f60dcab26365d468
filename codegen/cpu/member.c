#include "codegen/cpu/member.h"

#include "base/cleanup.h"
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

/* set_slot(), before its mask. */
static struct ir_value first_slot(struct ir *ir, const struct set_args *set, struct ir_value d)
{
    struct ir_value mixed = ir_binary(ir, LLVMMul, d, set->slot_factor);
    mixed = ir_binary(ir, LLVMXor, mixed, ir_with(ir, LLVMLShr, mixed, 32));
    return ir_swap_bytes(ir, ir_binary(ir, LLVMMul, mixed, set->slot_factor));
}

static struct ir_value slot_at(struct ir *ir, const struct set_args *set, struct ir_value slot)
{
    return ir_load(ir, set->slots, ir_binary(ir, LLVMAnd, slot, set->slot_mask), 0);
}

typedef struct ir_value lane_test(struct ir *ir, const struct set_args *set, struct ir_value d);

static struct ir_value misses_two_slots(struct ir *ir, const struct set_args *set,
                                        struct ir_value d)
{
    struct ir_value slot = first_slot(ir, set, d), first = slot_at(ir, set, slot);
    struct ir_value second = slot_at(ir, set, ir_with(ir, LLVMAdd, slot, 1));
    return ir_binary(ir, LLVMAnd, ir_compare(ir, REL_LT | REL_GT, first, d),
                     ir_compare(ir, REL_LT | REL_GT, second, d));
}

/* Probes up to the first slot that is empty or holds `d`. */
static struct ir_value is_absent(struct ir *ir, const struct set_args *set, struct ir_value d)
{
    struct ir_variable slot = ir_variable(ir, "slot", first_slot(ir, set, d));
    struct ir_loop loop = ir_loop(ir, "probe");
    struct ir_value at = ir_get(ir, slot), held = slot_at(ir, set, at);
    ir_set(ir, slot, ir_with(ir, LLVMAdd, at, 1));
    ir_while(ir, &loop, ir_compare(ir, REL_LT | REL_GT, held, d));
    ir_while(ir, &loop, ir_compare_with(ir, REL_GT, held, 0));
    ir_end_loop(ir, &loop);
    return ir_compare(ir, REL_LT | REL_GT, held, d);
}

/* Those of the lanes in `candidates` whose element of `d` passes the test. */
static struct ir_value lanes_that(struct ir *ir, const struct set_args *set, struct ir_array d,
                                  struct ir_value candidates, lane_test *test)
{
    struct ir_variable passed = ir_variable(ir, "passed", ir_index(ir, 0));
    struct ir_variable pending = ir_variable(ir, "pending", candidates);
    struct ir_loop loop = ir_loop(ir, "candidates");
    struct ir_value bits = ir_get(ir, pending);
    ir_while(ir, &loop, ir_compare_with(ir, REL_LT | REL_GT, bits, 0));
    struct ir_value lane = ir_lowest_one(ir, bits);
    struct ir_value passes = test(ir, set, ir_resize(ir, ir_load(ir, d, lane, 0), DTYPE_UINT64));
    struct ir_value bit = ir_binary(ir, LLVMShl, ir_resize(ir, passes, DTYPE_INT64), lane);
    ir_set(ir, passed, ir_binary(ir, LLVMOr, ir_get(ir, passed), bit));
    ir_set(ir, pending, ir_binary(ir, LLVMAnd, bits, ir_with(ir, LLVMSub, bits, 1)));
    ir_end_loop(ir, &loop);
    return ir_get(ir, passed);
}

/* The same for all the lanes, and a test that takes several at once. It is a loop, so that a wide
 * strip takes no longer to compile. */
static struct ir_value all_lanes_that(struct ir *ir, const struct set_args *set, struct ir_array d,
                                      int lanes, lane_test *test)
{
    int step = (int)min_i64(lanes, 8);
    struct ir_variable passed = ir_variable(ir, "passed", ir_index(ir, 0));
    struct ir_loop loop = ir_for(ir, "lanes", ir_index(ir, 0), ir_index(ir, lanes), step);
    struct ir_value bits = mask_to_bits(ir, test(ir, set, ir_load(ir, d, loop.index, step)));
    ir_set(ir, passed,
           ir_binary(ir, LLVMOr, ir_get(ir, passed), ir_binary(ir, LLVMShl, bits, loop.index)));
    ir_end_for(ir, &loop);
    return ir_get(ir, passed);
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

    struct ir_array d = ir_spill(ir, with_number(ir, LLVMSub, x, set->base));
    struct ir_variable found = ir_variable(ir, "found", ir_index(ir, 0));
    struct ir_branch hashed = ir_if(ir, set->has_slots);
    /* Most members are in their first two slots. Looking there takes no branch, so the loads of
     * many lanes wait for memory together. */
    struct ir_value candidates = all_lanes_that(ir, set, d, x.lanes, passes_hashed_filter);
    struct ir_value doubtful = lanes_that(ir, set, d, candidates, misses_two_slots);
    ir_set(ir, found,
           ir_binary(ir, LLVMXor, candidates, lanes_that(ir, set, d, doubtful, is_absent)));
    ir_else(ir, &hashed);
    ir_set(ir, found, all_lanes_that(ir, set, d, x.lanes, in_bitmap));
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
