/* Searching a small set's buckets (`struct set_layer` in kernel/abi.h). */
#pragma once

#include "codegen/ir/ir.h"

struct bucket_args {
    struct ir_value factors[4], depth;
    LLVMValueRef layers;
};

/* From a `struct set_table`, once for the whole entry. */
struct bucket_args load_buckets(struct ir *ir, LLVMValueRef table);

/* For unsigned elements of two bytes or more. */
struct ir_value in_buckets(struct ir *ir, const struct bucket_args *set, struct ir_value x);
