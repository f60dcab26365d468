/* A pipeline: all the plans of a request. Most requests have one. A program with reductions inside
 * it, several outputs or very many steps is cut into phases, which run one after another and pass
 * values on in temporaries. Where it can, all the phases work on one slice of the tensors before
 * any starts on the next, so that the slice and its temporaries stay in a cache.
 *
 * Like a plan, it holds no tensor's address, never changes, and may not move. Any thread. */
#pragma once

#include "ops/plan/planner.h"

enum { MAX_PHASES = 512 };

/* Where a tensor of a phase is. */
struct place {
    enum { PLACE_INPUT, PLACE_OUTPUT, PLACE_TEMPORARY } kind;
    int index;
};

/* One kernel's part of a program, as a request of its own. */
struct phase {
    struct place inputs[MAX_INPUTS];
    struct place outputs[MAX_KERNEL_OUTPUTS];
    /* Unless NULL, its one output is a bool, and if that is true the run fails with this. */
    const char *refusal;
    int column; /* of the last step that it computes */
    struct plan plan;
    struct request request;
    struct program program;
};

struct temporary_plan {
    int step;
    struct shape shape; /* in the largest slice */
    enum dtype dtype;
    int64_t offset; /* in the scratch memory, which those that are never needed together share */
};

/* Slices are numbered along `extents`, the first changing fastest. The last one along that axis may
 * be longer than the others. */
struct slices {
    int64_t n;
    int rank;
    int64_t extents[MAX_RANK];
    bool has_longer_last;
    /* The bytes from one slice to the next. */
    int64_t input_steps[MAX_INPUTS][MAX_RANK];
    int64_t output_steps[MAX_OUTPUTS][MAX_RANK];
};

struct cut {
    int dtype_row; /* as a plan's */
    int n_phases;
    /* Those from this one on write outputs alone, and none of them starts until all are known to
     * succeed. It is `n_phases` where no phase can fail for its data. */
    int first_guarded;
    /* The phases; then, with a longer last slice, the same again for that one. */
    int n_plans;
    struct phase **phases;
    int n_temporaries;
    struct temporary_plan *temporaries;
    int64_t scratch_bytes;            /* for each slice that is being worked on */
    struct view results[MAX_OUTPUTS]; /* as a plan's */
    bool compresses[MAX_OUTPUTS];
    int writers[MAX_OUTPUTS];     /* phases */
    int last_readers[MAX_INPUTS]; /* likewise, or -1 */
    struct slices slices;
};

struct pipeline {
    const struct request *request;
    struct cut *cut; /* or NULL, and then there is only `plan` */
    struct plan plan;
};

/* The caller puts the program's name before a message. Call pipeline_fini() whatever the outcome.
 * It allocates only if the program is cut. */
bool pipeline_try(struct pipeline *pipeline, const struct request *request, struct error *err);

static inline bool pipeline_make(struct pipeline *pipeline, const struct request *request,
                                 struct error *err)
{
    return pipeline_try(pipeline, request, err) || request_fail(request, NULL, err);
}

void cut_free(struct cut *cut);

static inline void pipeline_fini(struct pipeline *pipeline)
{
    if (pipeline->cut)
        cut_free(pipeline->cut);
    pipeline->cut = NULL;
}

static inline int pipeline_n_plans(const struct pipeline *pipeline)
{
    return pipeline->cut ? pipeline->cut->n_plans : 1;
}

static inline const struct plan *pipeline_plan(const struct pipeline *pipeline, int index)
{
    return pipeline->cut ? &pipeline->cut->phases[index]->plan : &pipeline->plan;
}

/* The request that plan number `index` is for. */
static inline const struct request *pipeline_request(const struct pipeline *pipeline, int index)
{
    return pipeline->cut ? &pipeline->cut->phases[index]->request : pipeline->request;
}

/* These three are as `result`, `view` and plan_compresses() of a plan, for one of the outputs. */
static inline const struct view *pipeline_result(const struct pipeline *pipeline, int output)
{
    return pipeline->cut ? &pipeline->cut->results[output] : &pipeline->plan.outputs[output].result;
}

static inline const struct view *pipeline_output(const struct pipeline *pipeline, int output)
{
    return pipeline->request->has_outs ? &pipeline->request->outs[output]
                                       : pipeline_result(pipeline, output);
}

static inline bool pipeline_compresses(const struct pipeline *pipeline, int output)
{
    return pipeline->cut ? pipeline->cut->compresses[output] : plan_compresses(&pipeline->plan);
}

/* How many of the outputs have a length that depends on the data. */
static inline int pipeline_n_compressed(const struct pipeline *pipeline)
{
    if (!pipeline->cut)
        return plan_compresses(&pipeline->plan);
    int n = 0;
    for (int i = 0; i < pipeline->request->program->n_outputs; i++)
        n += pipeline->cut->compresses[i];
    return n;
}
