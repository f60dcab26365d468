/* From an object file to an image that runs at any address, in any process. One thread. */
#pragma once

#include "base/text.h"

#include <llvm-c/Types.h>

/* Appends an image of the first `n_entries` entries to `image`, and consumes `object`. Refuses an
 * object that refers to anything outside itself, or has writable data. */
bool link_image(LLVMMemoryBufferRef object, int n_entries, struct text *image, struct error *err);
