/* Every exact function and every cast links for the smaller instruction sets. LLVM calls a
 * library for what a processor has no instruction for, and an image that does so is refused. */
#include "base/cleanup.h"
#include "codegen/compile.h"
#include "codegen/ir/arithmetic.h"
#include "codegen/ir/cast.h"
#include "tests/support/check.h"

/* Each result goes to memory of its own, so that none is removed. */
static void keep(struct ir *ir, LLVMValueRef memory, int *n_kept, struct ir_value value)
{
    LLVMValueRef place = ir_pointer_field(ir, memory, sizeof(void *) * (size_t)++*n_kept);
    ir_store(ir, (struct ir_array){ place, value.dtype }, ir_index(ir, 0), value);
}

static void write_everything(struct ir *ir, LLVMValueRef memory, enum dtype dtype, int lanes)
{
    struct ir_array input = { ir_pointer_field(ir, memory, 0), dtype };
    struct ir_value args[] = { ir_load(ir, input, ir_index(ir, 0), lanes),
                               ir_load(ir, input, ir_index(ir, lanes), lanes) };
    int n_kept = 0;
    for (enum function function = 0; function < N_FUNCTIONS; function++)
        if (!functions[function].is_approximate && function_takes(function, dtype))
            keep(ir, memory, &n_kept, arithmetic_compute(ir, function, args));
    for (enum dtype to = DTYPE_INT8; to < N_DTYPES; to++) {
        keep(ir, memory, &n_kept, cast_value(ir, args[0], to));
        if (dtype_is_half(to))
            keep(ir, memory, &n_kept, cast_rounding_once(ir, args[0], to));
    }
}

static void check_links(enum isa isa)
{
    for (enum dtype dtype = DTYPE_INT8; dtype < N_DTYPES; dtype++) {
        describe_case("%s for %s", dtypes[dtype].name, isas[isa].name);
        AUTO(ir_fini) struct ir ir;
        ir_init(&ir, isa);
        LLVMValueRef memory = ir_begin_function(&ir, entry_name(ENTRY_RUN));
        write_everything(&ir, memory, dtype, 1);
        write_everything(&ir, memory, dtype, 8);
        ir_return(&ir, ir_index(&ir, 0));
        AUTO_TEXT struct text image = { 0 };
        struct error err;
        CHECK_THAT(compile_module(&ir, 1, &image, &err), "%s", err.message);
    }
}

static void arithmetic_links_for_baseline_x86_64(void)
{
    check_links(ISA_SSE2);
}

static void arithmetic_links_for_sse4(void)
{
    check_links(ISA_SSE4);
}

static void arithmetic_links_for_aarch64(void)
{
    check_links(ISA_NEON);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        TEST(arithmetic_links_for_baseline_x86_64),
        TEST(arithmetic_links_for_sse4),
        TEST(arithmetic_links_for_aarch64),
    };
    compile_init();
    return run_tests(tests, LENGTH(tests), argc, argv);
}
