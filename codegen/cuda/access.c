#include "codegen/cuda/access.h"

#include "base/cleanup.h"

/* A wide access moves pieces of up to WIDE_BYTES, each as a vector of words. Narrow elements are
 * cut out of words with shifts, which LLVM compiles better than vectors of them. */
struct pieces {
    int n;
    int n_bytes; /* of each */
    enum dtype word;
    int n_words;    /* in each */
    int n_per_word; /* elements */
};

static struct pieces pieces_of(enum dtype dtype, int lanes)
{
    int size = dtype_size(dtype), n_bytes = (int)min_i64((int64_t)size * lanes, WIDE_BYTES);
    int word_bytes = (int)max_i64(size, min_i64(n_bytes, 4));
    return (struct pieces){ size * lanes / n_bytes, n_bytes, dtype_integer(word_bytes, false),
                            n_bytes / word_bytes, word_bytes / size };
}

static bool may_be_wide(const struct frame *frame, struct extent extent, struct access access)
{
    return extent.lanes > 1 && access.layout == LAYOUT_CONTIGUOUS && !frame->key->grid.is_unaligned;
}

static struct ir_value misalignment(struct ir *ir, struct extent extent, struct access access)
{
    return ir_with(ir, LLVMAnd, access.address, pieces_of(access.dtype, extent.lanes).n_bytes - 1);
}

static struct ir_branch if_wide(struct ir *ir, struct extent extent, struct ir_value misaligned)
{
    struct ir_value is_whole = ir_compare_with(ir, REL_EQ, extent.n_valid, extent.lanes);
    return ir_if(ir, ir_binary(ir, LLVMAnd, is_whole, ir_compare_with(ir, REL_EQ, misaligned, 0)));
}

static struct ir_value load_wide(struct ir *ir, struct access access, int lanes)
{
    struct pieces pieces = pieces_of(access.dtype, lanes);
    struct ir_value elements[MAX_GRID_LANES], *next = elements;
    for (int i = 0; i < pieces.n; i++) {
        struct ir_value words =
            gpu_load(ir, ir_with(ir, LLVMAdd, access.address, (int64_t)i * pieces.n_bytes),
                     pieces.word, pieces.n_words, pieces.n_bytes);
        for (int k = 0; k < pieces.n_words * pieces.n_per_word; k++) {
            struct ir_value word = ir_lane(ir, words, ir_index(ir, k / pieces.n_per_word));
            int64_t shift = 8L * dtype_size(access.dtype) * (k % pieces.n_per_word);
            *next++ = ir_resize(ir, ir_with(ir, LLVMLShr, word, shift), access.dtype);
        }
    }
    return ir_vector(ir, elements, lanes);
}

static void store_wide(struct ir *ir, struct access access, struct ir_value value)
{
    struct pieces pieces = pieces_of(access.dtype, value.lanes);
    int size = dtype_size(access.dtype), lane = 0;
    value.dtype = dtype_integer(size, false);
    for (int i = 0; i < pieces.n; i++) {
        struct ir_value words[WIDE_BYTES / 4];
        for (struct ir_value *word = words; word < words + pieces.n_words; word++) {
            *word = ir_constant(ir, pieces.word, 0, 0);
            for (int k = 0; k < pieces.n_per_word; k++) {
                struct ir_value bits =
                    ir_resize(ir, ir_lane(ir, value, ir_index(ir, lane++)), pieces.word);
                *word = ir_binary(ir, LLVMOr, *word, ir_with(ir, LLVMShl, bits, 8L * size * k));
            }
        }
        gpu_store(ir, ir_with(ir, LLVMAdd, access.address, (int64_t)i * pieces.n_bytes),
                  ir_vector(ir, words, pieces.n_words), pieces.n_bytes);
    }
}

struct ir_value access_address(struct ir *ir, struct access access, struct ir_value index)
{
    struct ir_value stride =
        access.layout == LAYOUT_CONTIGUOUS ? ir_index(ir, dtype_size(access.dtype)) : access.stride;
    return ir_binary(ir, LLVMAdd, access.address, ir_binary(ir, LLVMMul, index, stride));
}

static struct ir_value lane_address(struct ir *ir, struct extent extent, struct access access,
                                    int lane)
{
    if (lane == 0)
        return access.address;
    struct ir_value last = ir_with(ir, LLVMSub, ir_resize(ir, extent.n_valid, DTYPE_UINT32), 1);
    struct ir_value index = ir_minimum(ir, last, ir_constant(ir, DTYPE_UINT32, 0, lane));
    return access_address(ir, access, ir_resize(ir, index, DTYPE_INT64));
}

static struct ir_value load_each(const struct frame *frame, struct extent extent,
                                 struct access access)
{
    struct ir *ir = frame->ir;
    struct ir_value elements[MAX_GRID_LANES];
    for (int lane = 0; lane < extent.lanes; lane++)
        elements[lane] = lane && access.layout == LAYOUT_BROADCAST
                             ? elements[0]
                             : gpu_load(ir, lane_address(ir, extent, access, lane), access.dtype, 0,
                                        element_alignment(frame->key, access.dtype));
    return ir_vector(ir, elements, extent.lanes);
}

/* The last lane first. So the valid lane overwrites those that had its address. */
static void store_each(const struct frame *frame, struct extent extent, struct access access,
                       struct ir_value value)
{
    struct ir *ir = frame->ir;
    for (int lane = extent.lanes - 1; lane >= 0; lane--) {
        struct ir_value address = lane_address(ir, extent, access, lane);
        gpu_store(ir, address, ir_lane(ir, value, ir_index(ir, lane)),
                  element_alignment(frame->key, access.dtype));
    }
}

void access_load(const struct frame *frame, struct extent extent, const struct access *accesses,
                 int n, struct ir_value *values)
{
    struct ir *ir = frame->ir;
    struct ir_variable loaded[MAX_OPERANDS];
    struct ir_value misaligned = ir_index(ir, 0);
    int wide[MAX_OPERANDS], n_wide = 0;
    for (int i = 0; i < n; i++) {
        if (may_be_wide(frame, extent, accesses[i])) {
            misaligned = ir_binary(ir, LLVMOr, misaligned, misalignment(ir, extent, accesses[i]));
            loaded[n_wide] =
                ir_variable(ir, "loaded", ir_constant(ir, accesses[i].dtype, extent.lanes, 0));
            wide[n_wide++] = i;
        } else {
            values[i] = load_each(frame, extent, accesses[i]);
        }
    }
    if (n_wide == 0)
        return;
    struct ir_branch branch = if_wide(ir, extent, misaligned);
    for (int k = 0; k < n_wide; k++)
        ir_set(ir, loaded[k], load_wide(ir, accesses[wide[k]], extent.lanes));
    ir_else(ir, &branch);
    for (int k = 0; k < n_wide; k++)
        ir_set(ir, loaded[k], load_each(frame, extent, accesses[wide[k]]));
    ir_end_if(ir, &branch);
    for (int k = 0; k < n_wide; k++)
        values[wide[k]] = ir_get(ir, loaded[k]);
}

void access_store(const struct frame *frame, struct extent extent, struct access access,
                  struct ir_value value)
{
    struct ir *ir = frame->ir;
    if (!may_be_wide(frame, extent, access)) {
        store_each(frame, extent, access, value);
        return;
    }
    struct ir_branch branch = if_wide(ir, extent, misalignment(ir, extent, access));
    store_wide(ir, access, value);
    ir_else(ir, &branch);
    store_each(frame, extent, access, value);
    ir_end_if(ir, &branch);
}
