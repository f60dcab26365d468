/* Turns a GPU's module into one for this processor (tests/cuda/lowering.h). */
#pragma once

#include "codegen/ir/ir.h"
#include "tests/cuda/lowering.h"

/* Afterwards the module's one entry is ENTRY_RUN. Refuses whatever it cannot imitate. */
bool lower_module(struct ir *ir, struct lowering *lowering, struct error *err);
