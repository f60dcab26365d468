/* The schedule of a kernel that folds (kernel/fold.h). Its results are cut into batches, and the
 * elements of each into parts. Only the plan decides these, so that no float's sum depends on the
 * number of threads. Any thread. */
#pragma once

#include "kernel/fold.h"
#include "ops/plan/plan.h"

enum { NO_AXIS = -1 };

struct batching {
    struct fold_layout layout;
    int col_axis; /* of the kernel's boxes */
    int row_axis;
    int batch_axis; /* whichever of those two is kept; NO_AXIS if a batch is one result */
    int n_kept;
    int n_reduced;
    int kept[MAX_RANK]; /* both in the order that they are walked in, the box's first */
    int reduced[MAX_RANK];
    int64_t max_cols; /* of one box, along a reduced axis */
    int64_t batch_length;
    int64_t n_batches;
    int64_t n_parts;
    int64_t part_length;
};

void batching_choose(struct batching *batching, const struct plan *plan);
