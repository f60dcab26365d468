#include "codegen/ir/maths.h"

#include "codegen/ir/maths_erf.h"
#include "codegen/ir/maths_exp.h"
#include "codegen/ir/maths_log.h"
#include "codegen/ir/maths_power.h"
#include "codegen/ir/maths_trig.h"

#include <assert.h>

static const struct {
    struct real (*of_one)(struct real);
    struct real (*of_two)(struct real, struct real);
} formulas[N_FUNCTIONS] = {
    [FN_EXP] = { maths_exp },
    [FN_EXPM1] = { maths_expm1 },
    [FN_LOG] = { maths_log },
    [FN_LOG1P] = { maths_log1p },
    [FN_LOG2] = { maths_log2 },
    [FN_LOG10] = { maths_log10 },
    [FN_SIN] = { maths_sin },
    [FN_COS] = { maths_cos },
    [FN_TAN] = { maths_tan },
    [FN_ASIN] = { maths_asin },
    [FN_ACOS] = { maths_acos },
    [FN_ATAN] = { maths_atan },
    [FN_SINH] = { maths_sinh },
    [FN_COSH] = { maths_cosh },
    [FN_TANH] = { maths_tanh },
    [FN_ASINH] = { maths_asinh },
    [FN_ACOSH] = { maths_acosh },
    [FN_ATANH] = { maths_atanh },
    [FN_ERF] = { maths_erf },
    [FN_ERFC] = { maths_erfc },
    [FN_SIGMOID] = { maths_sigmoid },
    [FN_RSQRT] = { maths_rsqrt },
    [FN_POW] = { .of_two = maths_pow },
    [FN_ATAN2] = { .of_two = maths_atan2 },
    [FN_HYPOT] = { .of_two = maths_hypot },
    [FN_LOGADDEXP] = { .of_two = maths_logaddexp },
};

struct ir_value maths_compute(struct ir *ir, enum function function, const struct ir_value *args)
{
    assert(functions[function].is_approximate);
    struct real x = { ir, args[0] };
    if (functions[function].n_args == 1)
        return formulas[function].of_one(x).value;
    return formulas[function].of_two(x, (struct real){ ir, args[1] }).value;
}
