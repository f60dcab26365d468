/* How a GPU's threads share out a plan (kernel/grid.h). Shapes and strides alone decide it, and not
 * the GPU, so scheduling needs no driver. Any thread. */
#pragma once

#include "kernel/grid.h"
#include "runtime/backend.h"

struct grid_schedule {
    struct grid_layout layout;
    int axes[MAX_RANK];               /* the plan's: the inner ones, and then the outer */
    struct divisor extents[MAX_RANK]; /* likewise */
    int64_t n_strips;
    int64_t n_outer;
};

_Static_assert(sizeof(struct grid_schedule) <= MAX_SCHEDULE_BYTES, "a launch has room for it");

static inline const struct grid_schedule *grid_schedule_of(const struct launch *launch)
{
    return (const struct grid_schedule *)launch->schedule;
}

bool grid_schedule(struct launch *launch, struct error *err);

/* Whether a kernel can take a sequence from this view, or give it one, with a single stride. */
static inline bool view_has_one_stride(const struct view *view)
{
    return view_is_contiguous(view) || (view->shape.rank == 1 && !view->block);
}

/* Whether rows of packed bits end in bytes that must be cleared. */
static inline bool output_pads_rows(const struct plan_output *output)
{
    return output->sink->result == RESULT_BITS && output->view->n_elems && !output->has_flat_bits &&
           view_row_bytes(output->view) > output->n_row_bytes;
}
