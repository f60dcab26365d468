/* The launch ABI: all that a client and a daemon must agree on to share machine code. */
#pragma once

#include <stdint.h>

/* Raise this with any change to the structs here, in key.h or in grid.h, or to what their fields
 * can mean, such as a new node or sink. */
enum { LAUNCH_ABI = 4 };

/* The daemon also serves clients of each ABI from this one on, with the same structs and images.
 * Release 0.1.0 has ABI 2, and sends another form of key (key_abi_2.c). A key of ABI 3 is one of
 * today's that swaps no bytes and reverses no bits. */
enum { OLDEST_LAUNCH_ABI = 2 };

/* A kernel's operands are its outputs, and then a tensor for each load. */
enum { MAX_OPERANDS = 17, MAX_KERNEL_OUTPUTS = 8 };

enum { MAX_SCALARS = 128, MAX_SETS = 4, MAX_LISTED_MEMBERS = 8 };

/* Element (row, col) is at `data + offset + row * row_stride + col * col_stride`. For packed bits,
 * these count bits. */
struct kernel_operand {
    char *data;
    int64_t offset;
    int64_t row_stride;
    int64_t col_stride;
};

/* An element's bucket is the top bits of a 16-bit sum: of its 16-bit words, each times that word of
 * `bucket_factors`. */
enum { N_BUCKETS = 16, BUCKET_SHIFT = 12 };

/* One member from each bucket. A bucket that has run out has any member in its place. */
struct set_layer {
    uint64_t members[N_BUCKETS];
    uint8_t bytes[sizeof(uint64_t)][N_BUCKETS]; /* the same, lowest byte first */
};

/* A set, as the bits of its members in the dtype that is looked up. A float set has no NaN and no
 * -0.
 *
 * It lists them, repeating one to fill the list; or has them in layers; or has a table of
 * d = element - base. With no `slots`, that table's filter is exact: a bit for each d up to `span`,
 * and one more that is clear. With them, d is a member when its hashed bit of the filter is set and
 * a slot holds it. */
struct set_table {
    uint64_t has_members;
    uint64_t listed[MAX_LISTED_MEMBERS];

    uint64_t bucket_factors;
    int64_t depth;
    const struct set_layer *layers;

    /* Of one or two bytes: base 0, the whole span, a bit for each value, and no slots. */
    uint64_t base;
    uint64_t span;
    /* The bit is (low half of d * low_factor + high half * high_factor) >> filter_shift, in 32
     * bits. */
    const uint32_t *filter;
    uint32_t low_factor;
    uint32_t high_factor;
    uint32_t filter_shift;
    /* Probed linearly from set_slot(). An empty slot is 0, so the base, a member, is always found.
     */
    const uint64_t *slots;
    uint64_t slot_factor;
    uint64_t slot_mask;
};

/* Two rounds, because one multiplication leaves arithmetic progressions in clusters. */
static inline uint64_t set_slot(const struct set_table *table, uint64_t d)
{
    uint64_t mixed = d * table->slot_factor;
    return __builtin_bswap64((mixed ^ mixed >> 32) * table->slot_factor) & table->slot_mask;
}

/* A kernel may read so far past the bits of the scratch, for hints alone. */
enum { SCRATCH_LOOKAHEAD_BITS = 2048 };

/* Where a launch's tensors are likely to be. It is a hint, so it needs no new ABI: a kernel that
 * knows only the first two takes the third for the second. */
enum distance {
    DISTANCE_NEAR,
    DISTANCE_FAR, /* so the kernel prefetches */
    /* The output would not stay in a cache either, so the kernel may store past them. The caller
     * must then call cpu_finish_stores(). */
    DISTANCE_STREAMED,
};

/* One call covers a box of `n_rows` by `n_cols` elements, both at least 1. */
struct kernel_args {
    int64_t n_rows;
    int64_t n_cols;
    int64_t first_index;     /* of the box, in the order of the whole launch */
    const uint64_t *scalars; /* each in the low bits */
    /* A scatter's dense source, or a compress's dense output. The kernel starts at element
     * `position` and never reaches `limit`, whatever the mask holds by then. */
    char *sequence;
    int64_t position;
    int64_t limit;
    int64_t in_place;   /* 1 when elements where the mask is false are in the output already */
    int64_t may_repeat; /* 1 when no input is the output, so an element may be computed twice */
    int64_t distance;   /* an `enum distance` */
    uint8_t *scratch;   /* a bit for each element of the launch, where the key `keeps_mask` */
    const struct set_table *sets[MAX_SETS];
    struct kernel_operand operands[MAX_OPERANDS];
    /* Only a kernel that folds reads these, and it has its states in `scratch`. */
    struct fold_args {
        int64_t state_row_step; /* 1 where each row is a result of its own, and otherwise 0 */
        int64_t index_row_step; /* a place starts at `first_index`, and moves by these */
        int64_t index_col_step;
        int64_t n_ahead; /* the elements by which it prefetches, past DISTANCE_NEAR */
    } fold;
};

_Static_assert(sizeof(struct kernel_args) == 696 && sizeof(struct set_table) == 160,
               "these have changed: raise LAUNCH_ABI, and note their new sizes");

/* ENTRY_RUN writes the outputs. ENTRY_COUNT, in a sink of two passes, only reads the mask. Both
 * return `position` advanced by the mask's true elements. A fold uses them as fold.h says. */
enum entry { ENTRY_RUN, ENTRY_COUNT, N_ENTRIES };
typedef int64_t kernel_entry(const struct kernel_args *args);

static inline const char *entry_name(enum entry entry)
{
    return entry == ENTRY_RUN ? "run" : "count";
}

/* An image is this header, then code and constants that run at any page-aligned address. For a GPU
 * it is followed by PTX and a NUL instead, and every entry is at the start of that text. */
struct image_header {
    uint32_t magic;
    uint32_t abi;
    uint32_t size;               /* in bytes, with the header */
    uint32_t entries[N_ENTRIES]; /* offsets from the header; 0 where there is none */
};

enum { IMAGE_MAGIC = 0x6e6c6b6f /* "okln" */, MAX_IMAGE_BYTES = 1 << 20 };
