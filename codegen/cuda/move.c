#include "codegen/cuda/move.h"

#define ARGUMENT(field) gpu_argument(ir, args, offsetof(struct move_args, field))
#define OF_AXIS(field)                                                                             \
    gpu_argument_at(ir, args, ir_with(ir, LLVMAdd, axis, offsetof(struct grid_axis, field)))

struct ir_value move_find_offset(struct ir *ir, LLVMValueRef args, size_t view,
                                 struct ir_value index)
{
    struct ir_variable offset = ir_variable(ir, "offset", ir_index(ir, 0));
    struct ir_variable rest = ir_variable(ir, "rest", index);
    struct ir_value rank = gpu_argument(ir, args, view + offsetof(struct grid_view, rank));
    struct ir_loop axes = ir_for(ir, "axes", ir_index(ir, 0), rank, 1);
    struct ir_value axis =
        ir_with(ir, LLVMAdd, ir_with(ir, LLVMMul, axes.index, sizeof(struct grid_axis)),
                (int64_t)(view + offsetof(struct grid_view, axes)));
    struct quotient split = divide_by_argument(ir, args, axis, ir_get(ir, rest));
    struct ir_value block = ir_binary(ir, LLVMLShr, split.rest, OF_AXIS(shift));
    struct ir_value jumps = ir_binary(ir, LLVMMul, block, OF_AXIS(jump));
    struct ir_value steps = ir_binary(ir, LLVMMul, split.rest, OF_AXIS(stride));
    ir_set(ir, offset,
           ir_binary(ir, LLVMAdd, ir_get(ir, offset), ir_binary(ir, LLVMAdd, steps, jumps)));
    ir_set(ir, rest, split.whole);
    ir_end_for(ir, &axes);
    return ir_get(ir, offset);
}

static void keep_bits(struct ir *ir, LLVMValueRef args, struct ir_value index, struct ir_value to,
                      struct ir_variable byte)
{
    struct ir_value word = gpu_argument_at(ir, args,
                                           ir_with(ir, LLVMAdd, ir_with(ir, LLVMAnd, index, 8),
                                                   offsetof(struct move_args, kept_bits)));
    struct ir_value shift = ir_with(ir, LLVMMul, ir_with(ir, LLVMAnd, index, 7), 8);
    struct ir_value kept = ir_resize(ir, ir_binary(ir, LLVMLShr, word, shift), DTYPE_UINT8);
    struct ir_branch keeps = ir_if(ir, ir_compare_with(ir, REL_GT, kept, 0));
    struct ir_value moved = ir_get(ir, byte);
    struct ir_value changes = ir_binary(ir, LLVMXor, moved, gpu_load(ir, to, DTYPE_UINT8, 0, 1));
    ir_set(ir, byte, ir_binary(ir, LLVMXor, moved, ir_binary(ir, LLVMAnd, changes, kept)));
    ir_end_if(ir, &keeps);
}

void move_write_entry(struct ir *ir)
{
    LLVMValueRef args = gpu_begin_entry(ir, GRID_MOVE, sizeof(struct move_args));
    struct ir_value n_items = ARGUMENT(n_items);
    struct turns turns = turns_over_grid(ir, thread_in_grid(ir), n_items);
    struct ir_value from =
        move_find_offset(ir, args, offsetof(struct move_args, from), turns.index);
    struct ir_value to = move_find_offset(ir, args, offsetof(struct move_args, to), turns.index);
    struct ir_value exists = ir_compare(ir, REL_LT, from, ARGUMENT(from_limit));
    from = ir_binary(ir, LLVMAdd, from, ARGUMENT(from.data));
    to = ir_binary(ir, LLVMAdd, to, ARGUMENT(to.data));
    for (int size = 1; size <= 8; size *= 2) {
        enum dtype dtype = dtype_integer(size, false);
        struct ir_branch has_size =
            ir_if(ir, ir_compare_with(ir, REL_EQ, ARGUMENT(item_bytes), size));
        struct ir_variable item = ir_variable(ir, "item", ir_constant(ir, dtype, 0, 0));
        struct ir_branch reads = ir_if(ir, exists);
        ir_set(ir, item, gpu_load(ir, from, dtype, 0, size));
        ir_end_if(ir, &reads);
        if (size == 1)
            keep_bits(ir, args, turns.index, to, item);
        gpu_store(ir, to, ir_get(ir, item), size);
        ir_end_if(ir, &has_size);
    }
    turns_end(ir, &turns);
    gpu_end_entry(ir);
}
