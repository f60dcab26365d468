/* Turns a program's steps into typed nodes, for the dtypes and the rules of one request. Private to
 * the planner. */
#pragma once

#include "ops/plan/builder.h"

/* Leaves a term in each proposal: a node, or a sink that has been chosen. */
bool lower_program(struct builder *b, struct error *err);
