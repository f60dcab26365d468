/* From a key to the IR of its entries (kernel/grid.h). One thread. */
#pragma once

#include "codegen/ir/ir.h"

void generate_grid(struct ir *ir, const struct kernel_key *key);
