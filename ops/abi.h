/* The launch ABI: all that a client and a daemon must agree on to share machine code. */
#pragma once

#include <stdint.h>

/* Raise this with any change to the structs here or in key.h, or to what their fields mean. */
enum { LAUNCH_ABI = 1 };

enum { MAX_OPERANDS = 4, MAX_SCALARS = 4 };

/* Element (row, col) is at `data + offset + row * row_stride + col * col_stride`.
 *
 * For packed bits, `offset` and `row_stride` count bits, and `col_stride` is the distance from one
 * byte to the next. */
struct kernel_operand {
    char *data;
    int64_t offset;
    int64_t row_stride;
    int64_t col_stride;
};

/* One call covers a box of `n_rows` by `n_cols` elements, both at least 1. */
struct kernel_args {
    int64_t n_rows;
    int64_t n_cols;
    const uint64_t *scalars; /* each in the low bits */
    /* A scatter's dense source. The kernel starts at element `position` and never reaches `limit`,
     * whatever the mask holds by then. */
    char *stream;
    int64_t position;
    int64_t limit;
    int64_t in_place; /* 1 when elements that a scatter does not select need no copying */
    struct kernel_operand operands[MAX_OPERANDS]; /* the output, then the inputs */
};

/* ENTRY_WRITE does the work; ENTRY_COUNT, where there is a stream, only reads the mask. Both
 * return `position` advanced by the elements that the mask selected. */
enum entry { ENTRY_WRITE, ENTRY_COUNT, N_ENTRIES };

typedef int64_t kernel_entry(const struct kernel_args *args);

/* An image is this header, then code and constants that run at any page-aligned address. */
struct image_header {
    uint32_t magic;
    uint32_t abi;
    uint32_t size;               /* in bytes, with the header */
    uint32_t entries[N_ENTRIES]; /* offsets from the header; 0 where there is none */
};

enum { IMAGE_MAGIC = 0x6e6c6b6f /* "okln" */, MAX_IMAGE_BYTES = 1 << 20 };
