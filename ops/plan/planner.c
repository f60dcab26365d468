#include "ops/plan/planner.h"

#include "base/fpu.h"
#include "ops/plan/admit.h"
#include "ops/plan/axes.h"
#include "ops/plan/lower.h"
#include "ops/plan/result.h"

/* A record is asked even when lowering has failed. If it refuses the request too, its reason is the
 * more useful one, since it lists what the operator takes. */
static HOT_PATH NOT_INLINED bool run_passes(struct plan *plan, const struct request *request,
                                            struct error *err)
{
    struct builder b;
    builder_init(&b, request, plan);
    bool is_lowered = lower_program(&b, err) && results_propose(&b, err);
    if ((request->record && !admit_request(&b, is_lowered, err)) || !is_lowered ||
        !results_settle(&b, err))
        return false;
    axes_merge(&b);
    return true;
}

bool plan_try(struct plan *plan, const struct request *request, struct error *err)
{
    IN_DEFAULT_FPU_MODE;
    return run_passes(plan, request, err);
}
