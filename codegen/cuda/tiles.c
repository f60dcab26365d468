#include "codegen/cuda/tiles.h"

#include "codegen/cuda/sinks.h"

enum { COUNT_BYTES = sizeof(int64_t), BLOCK_BYTES = sizeof((struct grid_counts *)NULL)->blocks[0] };

struct tile tile_of_warp(const struct frame *frame)
{
    struct ir *ir = frame->ir;
    struct ir_value length = FRAME_ARGUMENT(frame, counting.tile);
    struct ir_value begin =
        ir_binary(ir, LLVMMul, ir_with(ir, LLVMUDiv, thread_in_grid(ir), WARP_THREADS), length);
    struct ir_value end = ir_binary(ir, LLVMAdd, begin, length);
    return (struct tile){ begin, ir_minimum(ir, end, FRAME_ARGUMENT(frame, n_strips)) };
}

struct ir_value count_lanes(struct ir *ir, struct ir_value mask)
{
    struct partial ones = { { ir_resize(ir, mask, DTYPE_INT32) } };
    return ir_lane(ir, partial_merge_lanes(ir, STATE_INTEGER_SUM, ones).words[0], ir_index(ir, 0));
}

static struct ir_value warp_in_block(struct ir *ir)
{
    return ir_with(ir, LLVMUDiv, gpu_thread(ir), WARP_THREADS);
}

static struct ir_value block_count_at(const struct frame *frame, struct ir_value block)
{
    struct ir *ir = frame->ir;
    struct ir_value first =
        ir_with(ir, LLVMAdd, FRAME_ARGUMENT(frame, scratch), offsetof(struct grid_counts, blocks));
    return ir_binary(ir, LLVMAdd, first, ir_with(ir, LLVMMul, block, BLOCK_BYTES));
}

/* Of a warp of this block. */
static struct ir_value warp_count_at(const struct frame *frame, struct ir_value warp)
{
    struct ir *ir = frame->ir;
    struct ir_value offset = ir_with(ir, LLVMMul, ir_with(ir, LLVMAdd, warp, 1), COUNT_BYTES);
    return ir_binary(ir, LLVMAdd, block_count_at(frame, gpu_block(ir)), offset);
}

static void add_to(struct ir *ir, struct ir_variable sum, struct ir_value n)
{
    ir_set(ir, sum, ir_binary(ir, LLVMAdd, ir_get(ir, sum), n));
}

/* By the thread whose `number` is 0. */
static void store_once(struct ir *ir, struct ir_value number, struct ir_value address,
                       struct ir_value count)
{
    struct ir_branch is_first = ir_if(ir, ir_compare_with(ir, REL_EQ, number, 0));
    gpu_store(ir, address, count, COUNT_BYTES);
    ir_end_if(ir, &is_first);
}

static void count_strips(const struct frame *frame, struct tile tile, struct ir_variable n_true)
{
    struct ir *ir = frame->ir;
    struct ir_loop strips =
        ir_for(ir, "strips", ir_binary(ir, LLVMAdd, tile.begin, thread_in_warp(ir)), tile.end,
               WARP_THREADS);
    struct strip strip;
    strip_init(&strip, frame);
    strip_seek(&strip, strips.index, frame->key->grid.count_lanes);
    struct ir_value n = count_lanes(ir, strip_mask(&strip, frame->key->outputs[0].mask));
    add_to(ir, n_true, ir_resize(ir, n, DTYPE_INT64));
    ir_end_for(ir, &strips);
}

/* A mask that is the same all along a row is read once for each row that the tile has a part of. */
static void count_rows(const struct frame *frame, struct tile tile, struct ir_variable n_true)
{
    struct ir *ir = frame->ir;
    int lanes = frame->key->grid.count_lanes;
    struct ir_value length = gpu_argument(ir, frame->args, frame->layout.extents);
    struct ir_value row =
        divide_by_argument(ir, frame->args, ir_index(ir, frame->layout.extents), tile.begin).whole;
    row = ir_binary(ir, LLVMAdd, row, thread_in_warp(ir));
    struct ir_value end =
        ir_choose(ir, ir_compare(ir, REL_LT, tile.begin, tile.end), tile.end, ir_index(ir, 0));
    struct ir_value step = ir_with(ir, LLVMMul, length, WARP_THREADS);
    struct turns rows = turns_begin(ir, ir_binary(ir, LLVMMul, row, length), end, step);
    struct strip strip;
    strip_init(&strip, frame);
    strip_seek(&strip, rows.index, 1);
    struct ir_value is_true =
        ir_lane(ir, strip_mask(&strip, frame->key->outputs[0].mask), ir_index(ir, 0));

    struct ir_value n_skipped =
        ir_binary(ir, LLVMSub, tile.begin, ir_minimum(ir, tile.begin, rows.index));
    struct ir_value last_col = ir_with(ir, LLVMMul, ir_binary(ir, LLVMSub, end, rows.index), lanes);
    last_col = ir_minimum(ir, last_col, FRAME_ARGUMENT(frame, n_cols));
    struct ir_value n = ir_binary(ir, LLVMSub, last_col, ir_with(ir, LLVMMul, n_skipped, lanes));
    add_to(ir, n_true, ir_choose(ir, is_true, n, ir_index(ir, 0)));
    turns_end(ir, &rows);
}

void count_tiles(const struct frame *frame)
{
    struct ir *ir = frame->ir;
    const struct kernel_key *key = frame->key;
    struct ir_variable n_true = ir_variable(ir, "n_true", ir_index(ir, 0));
    bool has_uniform_rows =
        key->grid.n_inner > 1 && node_is_uniform(key->nodes, key->outputs[0].mask);
    (has_uniform_rows ? count_rows : count_strips)(frame, tile_of_warp(frame), n_true);

    struct ir_value in_warp = group_sum(ir, ir_get(ir, n_true), 1, WARP_THREADS);
    struct ir_value address = warp_count_at(frame, warp_in_block(ir));
    store_once(ir, thread_in_warp(ir), address, in_warp);
    struct ir_value in_block = group_sum(ir, in_warp, WARP_THREADS, BLOCK_THREADS);
    address = block_count_at(frame, gpu_block(ir));
    store_once(ir, gpu_thread(ir), address, in_block);
}

struct tally tally_counts(const struct frame *frame)
{
    struct ir *ir = frame->ir;
    struct ir_value zero = ir_index(ir, 0), n_blocks = FRAME_ARGUMENT(frame, counting.n_blocks);
    struct ir_variable total = ir_variable(ir, "total", zero),
                       before = ir_variable(ir, "before", zero);
    struct ir_loop blocks = ir_for(ir, "blocks", gpu_thread(ir), n_blocks, BLOCK_THREADS);
    struct ir_value n =
        gpu_load(ir, block_count_at(frame, blocks.index), DTYPE_INT64, 0, COUNT_BYTES);
    add_to(ir, total, n);
    add_to(ir, before, ir_choose(ir, ir_compare(ir, REL_LT, blocks.index, gpu_block(ir)), n, zero));
    ir_end_for(ir, &blocks);
    ir_set(ir, total, group_sum(ir, ir_get(ir, total), 1, BLOCK_THREADS));
    ir_set(ir, before, group_sum(ir, ir_get(ir, before), 1, BLOCK_THREADS));

    struct ir_loop warps = ir_for(ir, "warps", zero, warp_in_block(ir), 1);
    add_to(ir, before,
           gpu_load(ir, warp_count_at(frame, warps.index), DTYPE_INT64, 0, COUNT_BYTES));
    ir_end_for(ir, &warps);
    struct tally tally = { .total = ir_get(ir, total) };
    tally.before = ir_get(ir, before);
    struct ir_value address = FRAME_ARGUMENT(frame, scratch);
    store_once(ir, thread_in_grid(ir), address, tally.total);
    return tally;
}
