/* PyTorch's tensors, as operands and results. */
#pragma once

#include "symbols.h"

#include <opkiln.h>

/* Strides count elements, as PyTorch's do. */
struct layout {
    int64_t rank;
    int64_t shape[OPKILN_MAX_RANK], strides[OPKILN_MAX_RANK];
};

bool layout_is_same(const struct layout *a, const struct layout *b);

struct tensor {
    torch_handle handle; /* NULL in a view that PyTorch does not know */
    opkiln_dtype dtype;
    char *data;
    const char *storage;
    struct layout layout;
};

/* PyTorch's number for a dtype, or -1 if it has few kernels for it, and must be the one to say so.
 */
int32_t torch_dtype(opkiln_dtype dtype);

/* Fills in the tensor of a handle. Returns NULL, or why our kernels do not take it. */
const char *tensor_read(struct tensor *tensor, torch_handle handle, bool is_written);

/* Allocates a tensor, which tensor_fini() frees. False if PyTorch has no memory for it. */
bool tensor_init(struct tensor *tensor, opkiln_dtype dtype, const struct layout *layout);
void tensor_fini(struct tensor *tensor);

/* A temporary that its scope owns. Start it with a NULL handle. */
#define AUTO_TENSOR __attribute__((cleanup(tensor_fini)))

/* Whether the two are the same elements in the same order. */
bool tensor_is_same(const struct tensor *a, const struct tensor *b);
