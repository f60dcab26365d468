/* The kernel is the count form's, with a repeat as each row. It compares whole registers into bits
 * on the stack, and the mask is applied as those are merged into the output. So a sparse mask costs
 * no more than a full one, and the source may overlap the output. */
#include "runtime/launch.h"

/* Repeats that are gathered for one call of the kernel: few enough to stay in the L1 cache. */
enum { BATCH_REPEATS = 32, MAX_RESULT_BYTES = MAX_REPEATS * sizeof((struct repeats){ 0 }.mask) };

static void compare_rows(const struct launch *launch, const struct kernel *kernel, char *source,
                         int64_t row_stride, int64_t n_rows, int64_t n_cols, char *bits)
{
    struct kernel_args args;
    launch_init_args(launch, &args, n_rows, n_cols);
    args.operands[0] = (struct kernel_operand){ bits, 0, launch->repeats.n_lanes, 1 };
    args.operands[1] =
        (struct kernel_operand){ source, 0, row_stride, dtype_size(launch->operands[1].dtype) };
    kernel->entries[ENTRY_RUN](&args);
}

/* Puts a repeat's blocks in line. Lanes past the source's end take no part, and become 0. */
static void gather(const struct repeats *repeats, const struct view *source, bool is_dense,
                   int64_t first, char *lanes)
{
    int64_t size = dtype_size(source->dtype), per_block = repeats->n_lanes / REPEAT_BLOCKS;
    for (int block = 0; block < REPEAT_BLOCKS; block++, lanes += BLOCK_BYTES) {
        int64_t begin = first + block * repeats->block_stride;
        if (is_dense && begin + per_block <= source->n_elems) {
            memcpy(lanes, source->data + begin * size, BLOCK_BYTES);
        } else {
            memset(lanes, 0, BLOCK_BYTES);
            view_read(source, begin, min_i64(begin + per_block, source->n_elems), lanes);
        }
    }
}

static void compare_gathered(const struct launch *launch, const struct kernel *kernel, char *data,
                             int64_t n_cols, char *bits)
{
    const struct repeats *repeats = &launch->repeats;
    struct view source = *launch->operands[1].view;
    source.data = data;
    bool is_dense = view_is_contiguous(&source);
    _Alignas(64) char lanes[BATCH_REPEATS][REPEAT_BYTES];
    for (int first = 0; first < repeats->n_repeats; first += BATCH_REPEATS) {
        int64_t n = min_i64(BATCH_REPEATS, repeats->n_repeats - first);
        for (int i = 0; i < n; i++)
            gather(repeats, &source, is_dense, (first + i) * repeats->repeat_stride, lanes[i]);
        compare_rows(launch, kernel, lanes[0], REPEAT_BYTES, n, n_cols,
                     bits + first * repeats->n_lanes / 8);
    }
}

static void merge_dense(const struct repeats *repeats, const char *result, char *out)
{
    /* 16 bytes of the result are one, two or four repeats. */
    uint64_t mask[2] = { repeats->mask[0], repeats->mask[1] };
    if (repeats->n_lanes == 32)
        mask[0] |= mask[0] << 32;
    if (repeats->n_lanes <= 64)
        mask[1] = mask[0];

    int n_bytes = repeats->n_repeats * repeats->n_lanes / 8, at = 0;
    for (; at + 8 <= n_bytes; at += 8) {
        uint64_t kept, found;
        memcpy(&kept, out + at, sizeof kept);
        memcpy(&found, result + at, sizeof found);
        kept ^= (kept ^ found) & mask[at / 8 % 2];
        memcpy(out + at, &kept, sizeof kept);
    }
    for (; at < n_bytes; at++)
        out[at] ^= (out[at] ^ result[at]) & mask[0] >> at % 8 * 8;
}

void repeats_merge(const struct launch *launch, const void *result, char *out)
{
    if (view_is_contiguous(launch->out)) {
        merge_dense(&launch->repeats, result, out);
        return;
    }
    char dense[MAX_RESULT_BYTES];
    struct view placed = *launch->out;
    placed.data = out;
    view_read(&placed, 0, launch->n_elems / 8, dense);
    merge_dense(&launch->repeats, result, dense);
    view_write(&placed, 0, launch->n_elems / 8, dense);
}

NOT_INLINED void repeats_run(const struct launch *launch, const struct kernel *kernel,
                             const struct addresses *addresses)
{
    const struct repeats *repeats = &launch->repeats;
    const struct view *source = launch->operands[1].view;
    char *data = addresses->inputs[launch->operands[1].input].data;
    char bits[MAX_RESULT_BYTES];
    memset(bits, 0, (size_t)launch->n_elems / 8);

    /* Whole bytes of lanes, since the kernel takes any that are left over one by one. */
    int64_t n_cols = div_ceil(repeats->n_used, 8) * 8;
    int64_t n_in_last = source->n_elems - (repeats->n_repeats - 1) * repeats->repeat_stride;
    if (repeats->block_stride * REPEAT_BLOCKS == repeats->n_lanes && view_is_contiguous(source))
        compare_rows(launch, kernel, data, repeats->repeat_stride * dtype_size(source->dtype),
                     repeats->n_repeats, min_i64(n_cols, n_in_last), bits);
    else
        compare_gathered(launch, kernel, data, n_cols, bits);
    repeats_merge(launch, bits, addresses->out);
}
