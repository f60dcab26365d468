/* From an object file to an image that runs at any address, in any process. One thread. */
#pragma once

#include "base/text.h"

#include <llvm-c/Error.h>
#include <llvm-c/Types.h>

/* Appends the image to `image`, and consumes `object`. Refuses an object that refers to anything
 * outside itself, or has writable data. */
bool link_image(LLVMMemoryBufferRef object, const char *const *entries, int n_entries,
                struct text *image, struct error *err);

/* Consumes an LLVM error, if it is one, and reports it as "LLVM cannot <action> the kernel". */
bool llvm_succeeded(LLVMErrorRef failure, const char *action, struct error *err);
