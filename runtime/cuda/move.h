/* Copies between views on a GPU, with the entry that a key has for it (GRID_MOVE). */
#pragma once

#include "runtime/cuda/run.h"

void grid_view_init(struct grid_view *described, const struct view *view);

/* A move of the first `n_elems` elements, between views of one dtype size. A NULL `from` has zeros.
 * The caller may change the settings before move_run(). */
void move_init(struct move_args *move, const struct view *to, const struct view *from,
               int64_t n_elems);
bool move_run(const struct grid_run *run, struct move_args *move, struct error *err);

/* Both in one. */
bool move_elements(const struct grid_run *run, const struct view *to, const struct view *from,
                   int64_t n_elems, struct error *err);

/* Makes the view a dense copy of its first `n_elems` elements, in a temporary. */
bool move_to_temporary(struct grid_run *run, struct view *view, int64_t n_elems, struct error *err);

/* A view of bytes, with extents and strides that the planner has checked. */
struct view view_of_bytes(char *data, int rank, const int64_t *extents, const int64_t *strides);
