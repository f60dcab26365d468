/* The code that each sink writes for one row. generate.c has the table of them. One thread. */
#pragma once

#include "codegen/cpu/frame.h"

typedef void row_writer(const struct frame *frame);

row_writer store_row;             /* sink_store.c */
row_writer pack_row;              /* sink_pack.c */
row_writer sequence_row;          /* sink_sequence.c */
row_writer count_row;             /* sink_reduce.c */
row_writer fold_box, fold_finish; /* sink_fold.c; these take a frame that is at no row */
