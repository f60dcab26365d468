/* What the parts of the GPU's generator share while they write one entry. One thread. */
#pragma once

#include "codegen/cuda/threads.h"
#include "codegen/ir/element.h"

struct frame {
    struct ir *ir;
    const struct kernel_key *key;
    struct grid_layout layout;
    LLVMValueRef args;
};

#define FRAME_ARGUMENT(frame, field)                                                               \
    gpu_argument((frame)->ir, (frame)->args, offsetof(struct grid_args, field))

/* Of a single element in a tensor. */
static inline int element_alignment(const struct kernel_key *key, enum dtype dtype)
{
    return key->grid.is_unaligned ? 1 : dtype_size(dtype);
}
