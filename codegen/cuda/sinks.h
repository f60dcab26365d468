/* The body of each entry of each sink. generate.c has their table. */
#pragma once

#include "codegen/cuda/strip.h"

typedef void entry_writer(const struct frame *frame);

entry_writer store_strips, pack_strips;
entry_writer count_tiles, write_total, scatter_tiles, compress_tiles;
entry_writer fold_parts, merge_parts;
