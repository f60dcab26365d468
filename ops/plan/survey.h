/* Surveys a program, before it is cut. Private to the planner. */
#pragma once

#include "ops/plan/facts.h"

/* Finds each live step's dtype and shape, by planning it alone. NULL if any is wrong. free() it. */
struct survey *survey_new(const struct request *request, struct error *err);
