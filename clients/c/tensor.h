/* Between the public struct of a tensor and a view. Any thread. Private to libopkiln. */
#pragma once

#include "clients/c/checks.h"
#include "ops/plan/plan.h"

/* `reshape_type` is its operand's in the record, or NULL. */
bool convert_tensor(const opkiln_tensor *tensor, const char *reshape_type, bool needs_data,
                    struct view *view, struct error *err);

/* Describes a plan's result, as opkiln_infer() does. */
void describe_result(const struct plan *plan, opkiln_tensor *result, int64_t *shape);
