/* What the generator and its linker refuse, and that they work for instruction sets not at hand. */
#include <string.h>

#include "base/cleanup.h"
#include "codegen/compile.h"
#include "tests/support/check.h"

static const struct kernel_key scatter = {
    .n_outputs = 1,
    .outputs = { { SINK_SCATTER, .mask = 2 } },
    .n_nodes = 3,
    .nodes = { { NODE_LOAD, DTYPE_FLOAT32, 1 },
               { NODE_LOAD, DTYPE_BOOL, 2 },
               { NODE_TRUTH, DTYPE_MASK, .args = { 1 } } },
};

/* It has a node of each dtype that a fold takes. */
static const struct kernel_key foldable = {
    .n_outputs = 1,
    .n_nodes = 5,
    .nodes = { { NODE_LOAD, DTYPE_FLOAT32, 1 },
               { NODE_LOAD, DTYPE_INT32, 2, LAYOUT_STRIDED },
               { NODE_INDEX, DTYPE_INT64 },
               { NODE_SCALAR, DTYPE_FLOAT64 },
               { NODE_TRUTH, DTYPE_MASK, .args = { 1 } } },
};

static void check_refused(void (*write_body)(struct ir *ir, LLVMValueRef args), const char *words)
{
    for (enum isa isa = 0; isas[isa].backend == BACKEND_CPU; isa++) {
        describe_case("%s", isas[isa].name);
        AUTO(ir_fini) struct ir ir;
        ir_init(&ir, isa);
        write_body(&ir, ir_begin_function(&ir, entry_name(ENTRY_RUN)));
        ir_return(&ir, ir_index(&ir, 0));
        AUTO_TEXT struct text image = { 0 };
        struct error err = { 0 };
        CHECK(!compile_module(&ir, 1, &image, &err) && image.size == 0);
        CHECK_THAT(strstr(err.message, words), "%s", err.message);
    }
}

static void call_memcpy(struct ir *ir, LLVMValueRef args)
{
    LLVMBuildMemCpy(ir->builder, ir_pointer_field(ir, args, 0), 1, ir_pointer_field(ir, args, 8), 1,
                    ir_field(ir, args, 16, DTYPE_INT64).ref);
}

static void write_a_global(struct ir *ir, LLVMValueRef args)
{
    LLVMValueRef global = LLVMAddGlobal(ir->module, ir_type(ir, DTYPE_INT64, 0), "calls");
    LLVMSetInitializer(global, ir_index(ir, 1).ref);
    LLVMSetLinkage(global, LLVMInternalLinkage);
    LLVMBuildStore(ir->builder, ir_field(ir, args, 0, DTYPE_INT64).ref, global);
}

static void a_kernel_that_calls_memcpy_is_refused(void)
{
    check_refused(call_memcpy, "undefined symbol memcpy");
}

static void a_kernel_with_writable_data_is_refused(void)
{
    check_refused(write_a_global, "writable data");
}

static void a_key_always_gives_the_same_image(void)
{
    AUTO_TEXT struct text first = { 0 };
    AUTO_TEXT struct text between = { 0 };
    AUTO_TEXT struct text second = { 0 };
    struct kernel_key key = scatter;
    struct error err;
    key.target.isa = ISA_AVX2;
    CHECK(compile_image(&scatter, &first, &err) && compile_image(&key, &between, &err) &&
          compile_image(&scatter, &second, &err));
    CHECK(first.size == second.size && memcmp(first.data, second.data, first.size) == 0);
}

static void each_instruction_set_scatters_with_its_own_shuffle(void)
{
    static const struct {
        enum isa isa;
        enum dtype dtype;
        const char *instruction;
        bool has_strided_mask; /* and so strips of 8 lanes, less than a register */
    } cases[] = {
        { ISA_SSE4, DTYPE_FLOAT32, "pshufb" },
        { ISA_AVX2, DTYPE_INT16, "vpshufb" },
        { ISA_AVX2, DTYPE_FLOAT32, "vperm" },
        { ISA_AVX512, DTYPE_FLOAT32, "vpexpandd" },
        { ISA_AVX512, DTYPE_INT64, "vpexpandq" },
        { ISA_AVX512_VBMI2, DTYPE_INT8, "vpexpandb" },
        { ISA_SSE2, DTYPE_FLOAT32, "pandn" },
        { ISA_NEON, DTYPE_INT8, "tbx" },
        { ISA_NEON, DTYPE_INT64, "tbx" },
        { ISA_AVX2, DTYPE_INT8, "vpslldq" },
        { ISA_AVX512_VBMI2, DTYPE_INT8, "vpexpandb", true },
        { ISA_AVX512_VBMI2, DTYPE_INT16, "vpexpandw", true },
        { ISA_AVX512_VBMI2, DTYPE_INT32, "vpexpandd", true },
    };
    for (int i = 0; i < LENGTH(cases); i++) {
        struct kernel_key key = scatter;
        key.target.isa = cases[i].isa;
        key.nodes[0].dtype = cases[i].dtype;
        key.nodes[1].form = cases[i].has_strided_mask ? LAYOUT_STRIDED : LAYOUT_CONTIGUOUS;
        AUTO_TEXT struct text ir_text = { 0 };
        AUTO_TEXT struct text assembly = { 0 };
        struct error err;
        CHECK_THAT(compile_listing(&key, &ir_text, &assembly, &err), "%s", err.message);
        CHECK_THAT(strstr(assembly.data, cases[i].instruction), "no %s in\n%s",
                   cases[i].instruction, assembly.data);
        if (!cases[i].has_strided_mask)
            CHECK((strstr(assembly.data, "%zmm") != NULL) ==
                  isa_includes(cases[i].isa, ISA_AVX512));
    }
}

/* Each node uses the two before it, so there are more paths through them than could be walked. */
static void logic_on_bits_computes_a_shared_node_once(void)
{
    struct kernel_key key = {
        .n_outputs = 1,
        .outputs = { { SINK_REDUCE, .mask = MAX_NODES - 1 } },
        .n_nodes = MAX_NODES,
        .nodes = { { NODE_LOAD, DTYPE_MASK, 1 }, { NODE_LOAD, DTYPE_MASK, 2 } },
    };
    for (int i = 2; i < MAX_NODES; i++)
        key.nodes[i] = (struct node){ NODE_XOR, DTYPE_MASK, .args = { i - 1, i - 2 } };
    struct kernel_key decoded;
    AUTO_TEXT struct text image = { 0 };
    struct error err;
    CHECK_THAT(key_decode(&decoded, &key, key_size(&key), &err) &&
                   compile_image(&decoded, &image, &err),
               "%s", err.message);
}

static uint8_t random_below(int n)
{
    return (uint8_t)(random_bits() % (uint64_t)n);
}

static struct key_grid random_grid(void)
{
    struct key_grid grid = {
        .lanes = 1 << random_below(5),
        .count_lanes = 1 << random_below(5),
        .rank = 1 + random_below(3),
        .n_inner = 1 + random_below(2),
        .is_unaligned = random_below(2),
        .has_blocks = random_below(2),
        .has_mover = random_below(2),
        .n_coordinates = random_below(2) * random_below(4),
    };
    for (int i = 0; i < MAX_SETS; i++)
        grid.members[i] = (struct key_members){ random_below(N_DTYPES), random_below(N_DTYPES) };
    return grid;
}

/* Adds a node and has the sink use it; for N_NODE_OPS, changes a byte anywhere. */
static void mutate(struct kernel_key *key, enum node_op op)
{
    if (op == N_NODE_OPS) {
        ((uint8_t *)key)[random_below((int)key_size(key))] = random_below(random_below(2) ? 5 : 24);
        return;
    }
    /* A range's bounds are scalars, which chance alone would not give it. */
    int n_bounds = op == NODE_BETWEEN ? 2 : 0, bounded = random_below(key->n_nodes);
    for (int i = 0; i < n_bounds; i++)
        key->nodes[key->n_nodes++] = (struct node){ NODE_SCALAR, key->nodes[bounded].dtype, i };
    int n = key->n_nodes++;
    struct node *node = &key->nodes[n];
    *node = (struct node){ op, random_below(2) * random_below(N_DTYPES),
                           random_below(2) * random_below(random_below(2) ? 8 : N_FUNCTIONS),
                           random_below(2) * random_below(4) };
    for (int i = 0; i < node_n_args(node); i++)
        node->args[i] = random_below(n);
    if (node_is_fold(node)) /* `foldable` has a mask there */
        node->args[1] = 4;
    if (n_bounds)
        memcpy(node->args, (uint8_t[]){ bounded, n - 2, n - 1 }, sizeof node->args);
    struct key_output *output = key->outputs;
    output->sink = random_below(N_SINKS);
    const struct sink *sink = &sinks[output->sink];
    output->mask = !sink->takes_mask ? 0 : node->dtype == DTYPE_MASK ? n : random_below(n);
    output->value = !sink->takes_value ? 0 : node->dtype ? n : random_below(n);
    key->folds_columns = sink_folds(sink) && random_below(2);
    key->target.isa = random_below(N_ISAS);
    key->grid = target_backend(key->target) == BACKEND_CPU ? (struct key_grid){ 0 } : random_grid();
}

/* Keys come from clients. A random walk among them must meet none that passes and then fails. */
static void every_key_that_is_accepted_compiles(void)
{
    struct kernel_key key = scatter;
    int n_for[N_BACKENDS] = { 0 };
    for (int n_accepted = 0; n_accepted < 500;) {
        struct kernel_key changed = key, decoded;
        struct error err;
        mutate(&changed, n_accepted % (N_NODE_OPS + 1));
        if (!key_decode(&decoded, &changed, key_size(&changed), &err) || key_equal(&decoded, &key))
            continue;
        AUTO_TEXT struct text description = { 0 };
        AUTO_TEXT struct text image = { 0 };
        key_describe(&decoded, &description);
        describe_case("%s, for %s", description.data, isas[decoded.target.isa].name);
        CHECK_THAT(compile_image(&decoded, &image, &err), "%s", err.message);
        n_for[target_backend(decoded.target)]++;
        int next = ++n_accepted % (N_NODE_OPS + 1);
        key = next == 0 ? scatter : next == NODE_FOLD ? foldable : decoded;
    }
    CHECK(n_for[BACKEND_CPU] >= 300 && n_for[BACKEND_CUDA] >= 50);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        TEST(a_kernel_that_calls_memcpy_is_refused),
        TEST(a_kernel_with_writable_data_is_refused),
        TEST(a_key_always_gives_the_same_image),
        TEST(each_instruction_set_scatters_with_its_own_shuffle),
        TEST(logic_on_bits_computes_a_shared_node_once),
        TEST(every_key_that_is_accepted_compiles),
    };
    compile_init();
    return run_tests(tests, LENGTH(tests), argc, argv);
}
