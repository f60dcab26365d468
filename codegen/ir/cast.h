/* Conversions between dtypes, as NODE_CAST defines them. One thread. */
#pragma once

#include "codegen/ir/ir.h"

struct ir_value cast_value(struct ir *ir, struct ir_value x, enum dtype dtype);
