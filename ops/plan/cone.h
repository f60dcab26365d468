/* A step's cone is the step and all that one kernel computes for it: back to the inputs, and to the
 * steps that are read from temporaries. Private to the planner. */
#pragma once

#include "ops/plan/facts.h"

/* The cones of some steps, taken together. They have the survey's mark. */
struct cone {
    struct usage usage;
    /* False if a step is both computed in it and needed from memory by another step in it. */
    bool is_sound;
    int n_reads;
    uint16_t
        reads[MAX_OPERANDS]; /* the stored steps that it reads; all of them, if it fits a kernel */
};

void cone_find(struct cone *cone, struct survey *survey, const int *steps, int n_steps);

/* Whether one kernel can compute it, and write so many outputs. */
bool cone_fits(const struct cone *cone, int n_outputs);

/* Whether a call can take an argument, in that place, only from memory. */
bool must_read(const struct survey *survey, int step, int place);
