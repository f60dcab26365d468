/* Between a mask's lanes and the low bits of an int64, where lane 0 is lowest. One thread. */
#pragma once

#include "codegen/ir/ir.h"

struct ir_value mask_to_bits(struct ir *ir, struct ir_value mask);
struct ir_value bits_to_mask(struct ir *ir, struct ir_value bits, int lanes);
