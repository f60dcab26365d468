/* How a GPU's kernel is launched: its entries, and the arguments that each takes by value. This is
 * part of the launch ABI (abi.h). Any thread.
 *
 * A thread works on one strip at a time. Strips never cross rows, and they are numbered in the
 * order of the plan's axes. No block ever waits for another, so they may run in any order. */
#pragma once

#include "base/view.h"
#include "kernel/key.h"

enum { WARP_THREADS = 32, BLOCK_THREADS = 256, BLOCK_WARPS = BLOCK_THREADS / WARP_THREADS };

/* The widest load or store. */
enum { WIDE_BYTES = 16, MAX_GRID_LANES = WIDE_BYTES };

enum grid_entry {
    /* Writes the outputs. A fold merges its parts here, and needs it only if it has several. */
    GRID_RUN = ENTRY_RUN,
    GRID_COUNT = ENTRY_COUNT, /* counts a mask, or folds, in a sink whose parts merge */
    GRID_MOVE,                /* where the key `has_mover` */
    GRID_INSERT,              /* this plus a set's number fills that set's table */
    N_GRID_ENTRIES = GRID_INSERT + MAX_SETS
};

extern const char *const grid_entry_names[N_GRID_ENTRIES];

/* A GPU has no instruction that divides. For n below 2^63, the quotient is
 * (high half of n * factor, plus n) >> (the bits of value - 1). */
struct divisor {
    uint64_t value;
    uint64_t factor;
};

struct divisor divisor_of(int64_t value);

/* Of GRID_RUN and GRID_COUNT. Addresses are the device's. */
enum { MAX_GRID_BYTES = 4096 };

struct grid_args {
    int64_t n_cols;
    int64_t n_elems;  /* flat bits may end inside a row */
    int64_t n_strips; /* along the inner axes */
    uint64_t scratch; /* a `struct grid_counts`, or the states of a fold's parts */
    union {
        struct grid_counting {
            int64_t tile;      /* the strips of one warp, a multiple of WARP_THREADS */
            int64_t n_blocks;  /* that counted */
            uint64_t sequence; /* or a total's output */
            int64_t stride;
            int64_t coordinate_stride;
            int64_t limit; /* if more elements are true, nothing is written */
            int64_t in_place;
            int64_t copies_if_short; /* but a scatter then still writes its own values */
            /* A total has this many bytes. It is the count if these two are equal. */
            int64_t total_bytes;
            uint64_t if_none, if_any;
        } counting;
        /* A group of threads takes each part of each result. Down columns, a strip of results
         * counts as one. Parts and threads take the elements in turn, so their loads lie together.
         * Word w of the state of part p of result r is item (p * n_words + w) * n_results + r. */
        struct grid_folding {
            struct divisor n_results;
            int64_t n_outer;
            int64_t n_parts;
            int64_t group_shift; /* a group has 2^this threads, and at most a block's */
        } folding;
    };
    /* The rest, of which a kernel takes only as much as its `struct grid_layout` has. */
    uint64_t words[MAX_GRID_BYTES / sizeof(uint64_t) - 15];
};

_Static_assert(sizeof(struct grid_args) == MAX_GRID_BYTES, "a launch takes no more");

/* A strided operand in a format with blocks is this much further on after each block. */
struct grid_blocks {
    int64_t axis; /* or -1 */
    int64_t shift;
    int64_t jump;
};

struct grid_list {
    uint64_t has_members;
    uint64_t members[MAX_LISTED_MEMBERS];
};

/* Slots are probed in line, and an empty one is 0. So the member 0 has one more slot at the end,
 * where it is stored as 1. */
struct grid_table {
    uint64_t slots;
    int64_t slot_bits; /* there are 2^this */
};

/* Where each thing is in `struct grid_args`, in bytes. */
struct grid_layout {
    int extents;     /* a divisor for each axis; the first counts strips */
    int coordinates; /* a divisor for each, from the last */
    int operands;    /* for each: its address, a stride for each axis, and any `grid_blocks` */
    int operand_bytes;
    int scalars;
    int sets[MAX_SETS]; /* a `grid_list` or a `grid_table` */
    int size;           /* which may be more than a launch can take */
};

void grid_layout_init(struct grid_layout *layout, const struct kernel_key *key);

/* GRID_COUNT leaves how many elements are true for each block, and then for each warp. GRID_RUN
 * leaves the total. */
enum { MAX_COUNTING_BLOCKS = 2048 };

struct grid_counts {
    int64_t total;
    struct {
        int64_t whole;
        int64_t warps[BLOCK_WARPS];
    } blocks[MAX_COUNTING_BLOCKS];
};

/* Any view, for the entries that need not be fast. Its axes are innermost first, and may include
 * one for the bytes of an element. */
struct grid_view {
    uint64_t data;
    int64_t rank;
    struct grid_axis {
        struct divisor extent;
        int64_t stride;
        int64_t shift, jump; /* as in `grid_blocks` */
    } axes[MAX_RANK + 1];
};

/* GRID_MOVE copies items from one view to another, both in row-major order. */
struct move_args {
    int64_t n_items;
    int64_t item_bytes;
    int64_t from_limit; /* an item at this offset or past it reads as 0 */
    /* Items of one byte keep the bits that are set in byte number `index % 16` of these. */
    uint64_t kept_bits[2];
    struct grid_view from, to;
};

/* GRID_INSERT takes members from a view or, where that has no data, from its arguments. */
enum { MAX_INLINE_MEMBERS = 256 };

struct insert_args {
    int64_t n_members;
    struct grid_table table;
    struct grid_view from;
    uint64_t members[MAX_INLINE_MEMBERS];
};

/* For a key whose nodes and outputs are valid. */
bool grid_is_valid(const struct kernel_key *key);
