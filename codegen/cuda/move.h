/* The entry that copies between any two views, for the layouts that a kernel does not take as they
 * are. One thread. */
#pragma once

#include "codegen/cuda/threads.h"

void move_write_entry(struct ir *ir);

/* The offset of item number `index` in the `struct grid_view` at that byte of the arguments. */
struct ir_value move_find_offset(struct ir *ir, LLVMValueRef args, size_t view,
                                 struct ir_value index);
