/* The entries that write a scatter and a compress, once the mask has been counted (tiles.h). */
#include "codegen/cuda/sinks.h"
#include "codegen/cuda/tiles.h"

/* A strip's part of the sequence. */
struct share {
    struct access access; /* from its first element */
    struct ir_value mask;
    struct ir_value has_any;
    struct ir_value n_true; /* int32 */
    /* The mask is the same all along a row, so a true strip moves whole, as a plain copy would. */
    bool is_uniform;
};

typedef void strip_mover(struct strip *strip, const struct share *share);

/* The sums of a count of up to `most` over the earlier threads of the warp, and over all. Each of
 * its bits takes a ballot, which is fewer steps than a scan by shuffles. */
static struct tally scan_warp(struct ir *ir, struct ir_value count, int most)
{
    struct ir_value zero = ir_constant(ir, DTYPE_UINT32, 0, 0);
    struct ir_value thread = ir_resize(ir, thread_in_warp(ir), DTYPE_UINT32);
    struct ir_value earlier = ir_not(ir, ir_binary(ir, LLVMShl, ir_not(ir, zero), thread));
    struct tally sums = { zero, zero };
    for (int weight = 1; weight <= most; weight *= 2) {
        struct ir_value votes =
            gpu_ballot(ir, ir_compare_with(ir, REL_GT, ir_with(ir, LLVMAnd, count, weight), 0));
        struct ir_value n_earlier = ir_count_ones(ir, ir_binary(ir, LLVMAnd, votes, earlier));
        sums.before = ir_binary(ir, LLVMAdd, sums.before, ir_with(ir, LLVMMul, n_earlier, weight));
        sums.total = ir_binary(ir, LLVMAdd, sums.total,
                               ir_with(ir, LLVMMul, ir_count_ones(ir, votes), weight));
    }
    sums.before = ir_resize(ir, sums.before, DTYPE_INT64);
    sums.total = ir_resize(ir, sums.total, DTYPE_INT64);
    return sums;
}

/* Moves `position` past the whole warp's strips. Safety does not rest on contents: if the mask has
 * changed since it was counted, a strip that would pass the limit gets nothing. */
static struct share take_share(struct strip *strip, struct ir_value is_live,
                               struct ir_variable position, struct ir_value limit)
{
    const struct frame *frame = strip->frame;
    const struct kernel_key *key = frame->key;
    struct ir *ir = frame->ir;
    struct share share = { .is_uniform = node_is_uniform(key->nodes, key->outputs[0].mask) };
    /* So that these loads are under way while the mask's are. */
    if (!share.is_uniform)
        strip_load(strip, (int[]){ key->outputs[0].mask, key->outputs[0].value }, 2);
    share.mask = strip_mask(strip, key->outputs[0].mask);
    share.n_true =
        ir_choose(ir, is_live, count_lanes(ir, share.mask), ir_constant(ir, DTYPE_INT32, 0, 0));
    struct tally in_warp = scan_warp(ir, share.n_true, strip->extent.lanes);
    struct ir_value first = ir_binary(ir, LLVMAdd, ir_get(ir, position), in_warp.before);
    ir_set(ir, position, ir_binary(ir, LLVMAdd, ir_get(ir, position), in_warp.total));

    struct ir_value end = ir_binary(ir, LLVMAdd, first, ir_resize(ir, share.n_true, DTYPE_INT64));
    struct ir_value fits = ir_compare(ir, REL_LT | REL_EQ, end, limit);
    share.has_any = ir_binary(ir, LLVMAnd, fits, ir_compare_with(ir, REL_GT, share.n_true, 0));
    share.access = (struct access){ FRAME_ARGUMENT(frame, counting.sequence),
                                    .dtype = key_output_dtype(key, key->outputs),
                                    .layout = key->grid.sequence_layout };
    share.access.stride = FRAME_ARGUMENT(frame, counting.stride);
    share.access.address = access_address(ir, share.access, first);
    return share;
}

/* A ballot needs the whole warp, so a thread past the end takes the last strip again. */
static void move_tile(const struct frame *frame, strip_mover *move)
{
    struct ir *ir = frame->ir;
    struct tally tally = tally_counts(frame);
    struct ir_value limit = FRAME_ARGUMENT(frame, counting.limit);
    struct ir_value fits = ir_compare(ir, REL_LT | REL_EQ, tally.total, limit);
    struct ir_value copies =
        ir_compare_with(ir, REL_GT, FRAME_ARGUMENT(frame, counting.copies_if_short), 0);
    limit = ir_choose(ir, fits, limit, ir_constant(ir, DTYPE_INT64, 0, 0));
    struct ir_branch writes = ir_if(ir, ir_binary(ir, LLVMOr, fits, copies));
    struct tile tile = tile_of_warp(frame);
    struct ir_variable position = ir_variable(ir, "position", tally.before);
    struct ir_loop strips = ir_for(ir, "strips", tile.begin, tile.end, WARP_THREADS);
    struct ir_value number = ir_binary(ir, LLVMAdd, strips.index, thread_in_warp(ir));
    struct ir_value is_live = ir_compare(ir, REL_LT, number, tile.end);
    struct strip strip;
    strip_init(&strip, frame);
    strip_seek(&strip, ir_minimum(ir, number, ir_with(ir, LLVMSub, tile.end, 1)),
               frame->key->grid.lanes);
    struct share share = take_share(&strip, is_live, position, limit);
    struct ir_branch live = ir_if(ir, is_live);
    move(&strip, &share);
    ir_end_if(ir, &live);
    ir_end_for(ir, &strips);
    ir_end_if(ir, &writes);
}

static struct ir_value own_value(struct strip *strip)
{
    int node = strip->frame->key->outputs[0].value;
    strip_load(strip, &node, 1);
    return strip_node(strip, node);
}

/* The address of each lane's element. A false lane gets that of a true one. */
static void find_addresses(struct ir *ir, const struct share *share, struct ir_value *addresses)
{
    struct ir_value ones = ir_resize(ir, share->mask, DTYPE_UINT32);
    struct ir_value n = ir_constant(ir, DTYPE_UINT32, 0, 0),
                    last = ir_with(ir, LLVMSub, share->n_true, 1);
    for (int lane = 0; lane < ones.lanes; lane++) {
        addresses[lane] =
            access_address(ir, share->access, ir_resize(ir, ir_minimum(ir, n, last), DTYPE_INT64));
        n = ir_binary(ir, LLVMAdd, n, ir_lane(ir, ones, ir_index(ir, lane)));
    }
}

static struct ir_value take_from_source(struct strip *strip, const struct share *share)
{
    struct ir *ir = strip->frame->ir;
    struct ir_value addresses[MAX_GRID_LANES] = { 0 }, taken[MAX_GRID_LANES];
    if (share->is_uniform) {
        access_load(strip->frame, strip->extent, &share->access, 1, taken);
        return taken[0];
    }
    enum dtype dtype = share->access.dtype;
    find_addresses(ir, share, addresses);
    for (int lane = 0; lane < share->mask.lanes; lane++)
        taken[lane] =
            gpu_load(ir, addresses[lane], dtype, 0, element_alignment(strip->frame->key, dtype));
    struct ir_value source = ir_vector(ir, taken, share->mask.lanes);
    return ir_choose(ir, share->mask, source, own_value(strip));
}

/* In place, a strip with no true element is left alone. */
static void scatter_strip(struct strip *strip, const struct share *share)
{
    struct ir *ir = strip->frame->ir;
    struct ir_value is_copy =
        ir_compare_with(ir, REL_EQ, FRAME_ARGUMENT(strip->frame, counting.in_place), 0);
    struct ir_branch writes = ir_if(ir, ir_binary(ir, LLVMOr, share->has_any, is_copy));
    if (!share->is_uniform)
        own_value(strip);
    struct ir_variable result =
        ir_variable(ir, "result", ir_constant(ir, share->access.dtype, share->mask.lanes, 0));
    struct ir_branch takes = ir_if(ir, share->has_any);
    ir_set(ir, result, take_from_source(strip, share));
    ir_else(ir, &takes);
    ir_set(ir, result, own_value(strip));
    ir_end_if(ir, &takes);
    strip_store(strip, 0, ir_get(ir, result));
    ir_end_if(ir, &writes);
}

void scatter_tiles(const struct frame *frame)
{
    move_tile(frame, scatter_strip);
}

/* An item is the value, or the coordinates that it is the index of. */
static void store_item(const struct frame *frame, struct ir_value address, struct ir_value value)
{
    struct ir *ir = frame->ir;
    int alignment = element_alignment(frame->key, value.dtype), n = frame->key->grid.n_coordinates;
    for (int k = 0; k < n - 1; k++) {
        struct ir_value extent =
            ir_index(ir, frame->layout.coordinates + k * (int64_t)sizeof(struct divisor));
        struct quotient split = divide_by_argument(ir, frame->args, extent, value);
        struct ir_value offset =
            ir_with(ir, LLVMMul, FRAME_ARGUMENT(frame, counting.coordinate_stride), n - 1 - k);
        gpu_store(ir, ir_binary(ir, LLVMAdd, address, offset), split.rest, alignment);
        value = split.whole;
    }
    gpu_store(ir, address, value, alignment);
}

static void compress_strip(struct strip *strip, const struct share *share)
{
    const struct frame *frame = strip->frame;
    struct ir *ir = frame->ir;
    struct ir_branch gives = ir_if(ir, share->has_any);
    struct ir_value value = own_value(strip), addresses[MAX_GRID_LANES] = { 0 };
    if (share->is_uniform && !frame->key->grid.n_coordinates) {
        access_store(frame, strip->extent, share->access, value);
    } else {
        find_addresses(ir, share, addresses);
        for (int lane = 0; lane < value.lanes; lane++) {
            struct ir_branch is_true = ir_if(ir, ir_lane(ir, share->mask, ir_index(ir, lane)));
            store_item(frame, addresses[lane], ir_lane(ir, value, ir_index(ir, lane)));
            ir_end_if(ir, &is_true);
        }
    }
    ir_end_if(ir, &gives);
}

void compress_tiles(const struct frame *frame)
{
    move_tile(frame, compress_strip);
}
