/* Adds host code to a GPU's image (tests/cuda/lowering.h). Call compile_init() first. */
#pragma once

#include "codegen/ir/ir.h"

/* `image` holds the header and the PTX of the module, which this changes. */
bool append_lowering(struct ir *ir, struct text *image, struct error *err);
