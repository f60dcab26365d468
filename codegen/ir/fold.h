/* The arithmetic of folds (kernel/fold.h), for any number of lanes. One thread. */
#pragma once

#include "codegen/ir/ir.h"
#include "kernel/fold.h"

/* A fold of some elements. It is narrow while it has their dtype, and wide once it has a state's. A
 * word that it has no use for is NULL. */
struct partial {
    struct ir_value words[2];
};

/* The narrow partial of no elements. `dtype` is theirs, and int32 for a mask. */
struct partial partial_of_none(struct ir *ir, enum fold_state kind, enum dtype dtype, int lanes);
struct partial partial_widen(struct ir *ir, enum fold_state kind, struct partial narrow);

/* Of two narrow ones, or two wide ones. */
struct partial partial_merge(struct ir *ir, enum fold_state kind, struct partial a,
                             struct partial b);

/* `more` merged into `partial` where the mask is true. */
struct partial partial_merge_where(struct ir *ir, enum fold_state kind, struct partial partial,
                                   struct partial more, struct ir_value mask);

/* The same for places, when the later ones are known: there is no tie to break. */
struct partial partial_take_later(struct ir *ir, struct partial best, struct partial later,
                                  struct ir_value mask);

/* Merges all lanes into one, half with half. */
struct partial partial_merge_lanes(struct ir *ir, enum fold_state kind, struct partial partial);

/* The fold's value, from its wide partial. */
struct ir_value partial_result(struct ir *ir, enum fold_state kind, struct partial wide);
