#include "codegen/cuda/threads.h"

struct ir_value thread_in_grid(struct ir *ir)
{
    struct ir_value first = ir_with(ir, LLVMMul, gpu_block(ir), BLOCK_THREADS);
    return ir_binary(ir, LLVMAdd, first, gpu_thread(ir));
}

struct ir_value thread_in_warp(struct ir *ir)
{
    return ir_with(ir, LLVMAnd, gpu_thread(ir), WARP_THREADS - 1);
}

struct turns turns_begin(struct ir *ir, struct ir_value begin, struct ir_value end,
                         struct ir_value step)
{
    struct turns turns = { .next = ir_variable(ir, "next", begin) };
    turns.loop = ir_loop(ir, "turns");
    turns.index = ir_get(ir, turns.next);
    ir_while(ir, &turns.loop, ir_compare(ir, REL_LT, turns.index, end));
    ir_set(ir, turns.next, ir_binary(ir, LLVMAdd, turns.index, step));
    return turns;
}

struct turns turns_over_grid(struct ir *ir, struct ir_value begin, struct ir_value end)
{
    return turns_begin(ir, begin, end, ir_with(ir, LLVMMul, gpu_n_blocks(ir), BLOCK_THREADS));
}

void turns_end(struct ir *ir, struct turns *turns)
{
    ir_end_loop(ir, &turns->loop);
}

struct quotient divide_by_argument(struct ir *ir, LLVMValueRef args, struct ir_value offset,
                                   struct ir_value n)
{
    struct ir_value value = gpu_argument_at(ir, args, offset);
    struct ir_value factor =
        gpu_argument_at(ir, args, ir_with(ir, LLVMAdd, offset, offsetof(struct divisor, factor)));
    struct ir_value n_zeros = ir_leading_zeros(ir, ir_with(ir, LLVMSub, value, 1));
    struct ir_value shift = ir_binary(ir, LLVMSub, ir_index(ir, 64), n_zeros);
    struct ir_value whole = ir_binary(ir, LLVMAdd, ir_multiply_high(ir, n, factor), n);
    whole = ir_binary(ir, LLVMLShr, whole, shift);
    return (struct quotient){ whole,
                              ir_binary(ir, LLVMSub, n, ir_binary(ir, LLVMMul, whole, value)) };
}

typedef struct ir_value swapper(struct ir *ir, struct ir_value word, struct ir_value distance);

/* Each thread merges with the one at each distance in turn. The two then hold the same bits, since
 * a merge gives the same either way round. */
static struct partial merge_at_distances(struct ir *ir, enum fold_state kind,
                                         struct partial partial, int first, struct ir_value end,
                                         swapper *swap)
{
    int n_words = fold_state_words(kind), lanes = partial.words[0].lanes;
    struct ir_variable words[2];
    for (int i = 0; i < n_words; i++)
        words[i] = ir_variable(ir, "merged", partial.words[i]);
    struct ir_variable distances = ir_variable(ir, "distance", ir_index(ir, first));
    struct ir_loop loop = ir_loop(ir, "distances");
    struct ir_value distance = ir_get(ir, distances);
    ir_while(ir, &loop, ir_compare(ir, REL_LT, distance, end));
    struct partial other = { 0 };
    for (int i = 0; i < n_words; i++) {
        struct ir_value swapped[MAX_GRID_LANES];
        partial.words[i] = ir_get(ir, words[i]);
        for (int lane = 0; lane < lanes; lane++)
            swapped[lane] = swap(ir, ir_lane(ir, partial.words[i], ir_index(ir, lane)), distance);
        other.words[i] = ir_vector(ir, swapped, lanes);
    }
    partial = partial_merge(ir, kind, partial, other);
    for (int i = 0; i < n_words; i++)
        ir_set(ir, words[i], partial.words[i]);
    ir_set(ir, distances, ir_with(ir, LLVMShl, distance, 1));
    ir_end_loop(ir, &loop);
    for (int i = 0; i < n_words; i++)
        partial.words[i] = ir_get(ir, words[i]);
    return partial;
}

struct partial group_merge(struct ir *ir, enum fold_state kind, struct partial partial,
                           int n_merged, struct ir_value n_threads)
{
    if (n_merged < WARP_THREADS)
        partial =
            merge_at_distances(ir, kind, partial, n_merged,
                               ir_minimum(ir, n_threads, ir_index(ir, WARP_THREADS)), gpu_shuffle);
    return merge_at_distances(ir, kind, partial, WARP_THREADS, n_threads, gpu_exchange);
}

struct ir_value group_sum(struct ir *ir, struct ir_value n, int n_merged, int n_threads)
{
    struct partial sum =
        group_merge(ir, STATE_INTEGER_SUM, (struct partial){ { ir_splat(ir, n, 1) } }, n_merged,
                    ir_index(ir, n_threads));
    return ir_lane(ir, sum.words[0], ir_index(ir, 0));
}
