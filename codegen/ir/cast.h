/* Conversions between dtypes, as NODE_CAST defines them. One thread. */
#pragma once

#include "codegen/ir/ir.h"

struct ir_value cast_value(struct ir *ir, struct ir_value x, enum dtype dtype);

/* The same, but that a wide number becomes a half in one rounding, and not by way of float32. */
struct ir_value cast_rounding_once(struct ir *ir, struct ir_value x, enum dtype dtype);
