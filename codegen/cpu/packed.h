/* Masks in memory as bits, lowest first. Strips of 8 lanes or more start on a byte, except in an
 * output whose layout is strided. One thread. */
#pragma once

#include "codegen/cpu/frame.h"

/* The strip's bits of a row, as the low bits of an int64. */
struct ir_value read_bits(const struct strip *strip, struct row_start row);
void write_bits(const struct strip *strip, struct row_start row, enum layout layout,
                struct ir_value bits);
