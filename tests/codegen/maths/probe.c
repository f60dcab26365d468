#include "tests/codegen/maths/probe.h"

#include <float.h>
#include <math.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "codegen/compile.h"
#include "codegen/ir/maths.h"
#include "tests/support/check.h"

static struct ir_array operand(struct ir *ir, LLVMValueRef pointers, int i, enum dtype dtype)
{
    return (struct ir_array){ ir_pointer_field(ir, pointers, i * sizeof(void *)), dtype,
                              LAYOUT_CONTIGUOUS };
}

static void write_loop(struct ir *ir, const struct probe *probe)
{
    LLVMValueRef pointers = ir_begin_function(ir, entry_name(ENTRY_RUN));
    ir_add_attribute(ir, "prefer-vector-width", "512");
    ir_add_attribute(ir, "min-legal-vector-width", "512");
    struct ir_array arrays[3];
    for (int i = 0; i < 3; i++)
        arrays[i] = operand(ir, pointers, i, probe->dtype);
    struct ir_loop loop =
        ir_for(ir, "cols", ir_index(ir, 0), ir_index(ir, BATCH), probe->lanes ? probe->lanes : 1);
    struct ir_value args[2];
    for (int i = 0; i < 2; i++)
        args[i] = ir_load(ir, arrays[i], loop.index, probe->lanes);
    ir_store(ir, arrays[2], loop.index, maths_compute(ir, probe->function, args));
    ir_end_for(ir, &loop);
    ir_return(ir, ir_index(ir, 0));
}

void probe_init(struct probe *probe)
{
    describe_case("%s of %d lanes of %s for %s", functions[probe->function].name, probe->lanes,
                  dtypes[probe->dtype].name, isas[probe->isa].name);
    AUTO(ir_fini) struct ir ir;
    ir_init(&ir, probe->isa);
    write_loop(&ir, probe);
    AUTO_TEXT struct text image = { 0 };
    struct error err;
    CHECK_THAT(compile_module(&ir, 1, &image, &err), "%s", err.message);
    if (!isa_includes(isa_of_host(), probe->isa))
        return;
    char *code = mmap(NULL, image.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(code != MAP_FAILED);
    memcpy(code, image.data, image.size);
    __builtin___clear_cache(code, code + image.size);
    CHECK(mprotect(code, image.size, PROT_READ | PROT_EXEC) == 0);
    probe->code = code;
    probe->size = image.size;
}

void probe_fini(struct probe *probe)
{
    if (probe->code)
        munmap(probe->code, probe->size);
}

void probe_run(const struct probe *probe, const union batch args[2], union batch *results)
{
    const struct image_header *header = probe->code;
    int64_t (*run)(const void *) = (void *)((char *)probe->code + header->entries[ENTRY_RUN]);
    run((const void *[]){ &args[0], &args[1], results });
}

double batch_get(const union batch *batch, enum dtype dtype, int i)
{
    return dtype == DTYPE_FLOAT32 ? batch->float32[i] : batch->float64[i];
}

void batch_set(union batch *batch, enum dtype dtype, int i, double value)
{
    if (dtype == DTYPE_FLOAT32)
        batch->float32[i] = (float)value;
    else
        batch->float64[i] = value;
}

static double between(double low, double high)
{
    return low + (high - low) * ldexp((double)(random_bits() >> 11), -53);
}

static double either_sign(double x)
{
    return random_bits() >> 63 ? -x : x;
}

static double random_number(enum dtype dtype)
{
    static const double edges[] = { 0, 1, 2, 3, 0.5, INFINITY, NAN };
    bool is_narrow = dtype == DTYPE_FLOAT32;
    double most = is_narrow ? FLT_MAX_EXP : DBL_MAX_EXP;
    double digits = is_narrow ? FLT_MANT_DIG : DBL_MANT_DIG;
    double nudge = either_sign(exp2(between(-digits - 2, 0)));
    switch (random_bits() % 12) {
    case 0:
        return edges[random_bits() % LENGTH(edges)];
    case 1:
    case 2:
        return ldexp(between(1, 2), (int)floor(between(-most - digits, most)));
    case 3:
        return ldexp(between(1, 2), (int)between(-digits - 8, digits + 8));
    case 4:
        return ldexp(1 + nudge, (int)between(-3, 3));
    case 5:
        return M_PI_2 * floor(exp2(between(0, digits))) + nudge * nudge;
    case 6:
        return between(0, (most + digits) * M_LN2);
    case 7:
        return between(0, 30);
    case 8:
    case 9:
        return between(0, 4);
    default:
        return between(0, 1);
    }
}

void random_arguments(enum function function, enum dtype dtype, union batch args[2])
{
    for (int i = 0; i < BATCH; i++) {
        batch_set(&args[0], dtype, i, either_sign(random_number(dtype)));
        double x = batch_get(&args[0], dtype, i), y = either_sign(random_number(dtype));
        if (i % 3 == 0 && function == FN_POW) /* a result anywhere in the range */
            y = between(-1100, 1100) / (dtype == DTYPE_FLOAT32 ? 7 : 1) / log2(fabs(x));
        else if (i % 3 == 0)
            y = x * between(-3, 3);
        else if (i % 3 == 1 && function == FN_LOGADDEXP && x < 0) /* a result near 0 */
            y = log(-expm1(x));
        batch_set(&args[1], dtype, i, y);
    }
}

static long double true_sigmoid(long double x)
{
    return 1 / (1 + expl(-x));
}

static long double true_rsqrt(long double x)
{
    return 1 / sqrtl(x);
}

/* What logaddexp adds to the larger argument. */
static long double log_of_share(long double x, long double y)
{
    return log1pl(expl(x == y ? 0 : -fabsl(x - y)));
}

static long double true_logaddexp(long double x, long double y)
{
    return fmaxl(x, y) + log_of_share(x, y);
}

/* Where there is one for double, float32 uses that, which is many times as fast. */
static const struct {
    long double (*of_one)(long double);
    double (*of_double)(double);
    long double (*of_two)(long double, long double);
} references[N_FUNCTIONS] = {
    [FN_EXP] = { expl, exp },          [FN_EXPM1] = { expm1l, expm1 },
    [FN_LOG] = { logl, log },          [FN_LOG1P] = { log1pl, log1p },
    [FN_LOG2] = { log2l, log2 },       [FN_LOG10] = { log10l, log10 },
    [FN_SIN] = { sinl, sin },          [FN_COS] = { cosl, cos },
    [FN_TAN] = { tanl, tan },          [FN_ASIN] = { asinl, asin },
    [FN_ACOS] = { acosl, acos },       [FN_ATAN] = { atanl, atan },
    [FN_SINH] = { sinhl, sinh },       [FN_COSH] = { coshl, cosh },
    [FN_TANH] = { tanhl, tanh },       [FN_ASINH] = { asinhl, asinh },
    [FN_ACOSH] = { acoshl, acosh },    [FN_ATANH] = { atanhl, atanh },
    [FN_ERF] = { erfl, erf },          [FN_ERFC] = { erfcl, erfc },
    [FN_SIGMOID] = { true_sigmoid },   [FN_RSQRT] = { true_rsqrt },
    [FN_POW] = { .of_two = powl },     [FN_ATAN2] = { .of_two = atan2l },
    [FN_HYPOT] = { .of_two = hypotl }, [FN_LOGADDEXP] = { .of_two = true_logaddexp },
};

static double ulp_at(long double value, enum dtype dtype)
{
    bool is_narrow = dtype == DTYPE_FLOAT32;
    int least = (is_narrow ? FLT_MIN_EXP : DBL_MIN_EXP) - 1;
    int most = (is_narrow ? FLT_MAX_EXP : DBL_MAX_EXP) - 1;
    double size = fabs((double)value);
    int exponent = ilogb(size > fabsl(value) ? size * (1 - DBL_EPSILON) : size);
    exponent = exponent < least ? least : exponent > most ? most : exponent;
    return ldexp(1, exponent - dtypes[dtype].fraction_bits);
}

void find_truths(enum function function, enum dtype dtype, const union batch args[2],
                 struct truth truths[BATCH])
{
    for (int i = 0; i < BATCH; i++) {
        double x = batch_get(&args[0], dtype, i), y = batch_get(&args[1], dtype, i);
        long double value;
        if (references[function].of_two)
            value = references[function].of_two(x, y);
        else if (references[function].of_double && dtype == DTYPE_FLOAT32)
            value = references[function].of_double(x);
        else
            value = references[function].of_one(x);
        truths[i] = (struct truth){ value, ulp_at(value, dtype) };

        /* docs/maths.md gives this bound for terms that cancel. It leaves a zero's sign open. */
        if (function == FN_LOGADDEXP) {
            truths[i].ulp = fmaxl(truths[i].ulp, ulp_at(log_of_share(x, y), DTYPE_FLOAT64));
            truths[i].value = (double)value == 0 ? 0 : value;
        }
    }
}

bool is_same(double a, double b)
{
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

double error_of(double result, enum dtype dtype, struct truth truth)
{
    double nearest = dtype == DTYPE_FLOAT32 ? (float)truth.value : (double)truth.value;
    if (!isfinite(nearest) || !isfinite(result))
        return is_same(result, nearest) ? 0 : INFINITY;
    if (nearest == 0 && result == 0)
        return is_same(result, nearest) ? 0 : INFINITY;
    return (double)(fabsl(result - truth.value) / truth.ulp);
}
