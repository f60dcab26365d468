#include "ops/plan/pipeline.h"

#include "base/fpu.h"

static NOT_INLINED bool cut_request(struct pipeline *pipeline, struct error *err)
{
    IN_DEFAULT_FPU_MODE;
    pipeline->cut = cut_new(pipeline->request, err);
    return pipeline->cut != NULL;
}

bool pipeline_try(struct pipeline *pipeline, const struct request *request, struct error *err)
{
    pipeline->request = request;
    pipeline->cut = NULL;
    if (!request->program->may_need_phases) {
        bool ok = plan_try(&pipeline->plan, request, err);
        if (!pipeline->plan.needs_phases)
            return ok;
    }
    return cut_request(pipeline, err);
}
