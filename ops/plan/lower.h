/* The `lower` functions of the table in op.c. Private to the planner. */
#pragma once

#include "ops/expr/primitive.h"
#include "ops/plan/builder.h"

typedef bool lower_fn(struct builder *b, const struct op *op, struct term *args,
                      struct term *result, struct error *err);

enum float_class { CLASS_NAN, CLASS_INFINITE, CLASS_FINITE };

/* lower_compare.c: the variant is a relation. */
lower_fn lower_comparison, lower_compare_scalar, lower_negation;
/* lower_repeats.c: if CompareScalar's attributes ask for a repeat form, sets the launch's repeats
 * and the bits that are wanted. Such a launch then has axes of its own. */
bool plan_repeats(struct builder *b, const struct view *source, bool has_count, struct error *err);
void lay_out_repeats(struct plan *plan);
/* lower_logic.c: the variant is a node_op, or a float_class. */
lower_fn lower_logic, lower_class;
/* lower_member.c */
lower_fn lower_isin;
/* lower_choose.c */
lower_fn lower_where, lower_masked_fill;
/* lower_format.c */
lower_fn lower_trans_data;
/* lower_sinks.c: the variant of a reduction is an `enum reduction`. */
lower_fn lower_masked_scatter, lower_masked_select, lower_nonzero, lower_reduction, lower_packbits,
    lower_unpackbits;
