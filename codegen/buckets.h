/* Searching a small set's buckets (`struct set_layer` in ops/abi.h). */
#pragma once

#include "codegen/ir.h"

struct bucket_args {
    struct ir_value factors, depth;
    LLVMValueRef layers;
};

/* For unsigned elements of two bytes or more. */
struct ir_value in_buckets(struct ir *ir, const struct bucket_args *set, struct ir_value x);
