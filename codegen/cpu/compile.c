#include "codegen/cpu/compile.h"

#include "codegen/cpu/generate.h"
#include "codegen/cpu/link.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

/* The IR is already vector code, so these only tidy it. Each pass adds to a first use. */
static const char passes[] = "mem2reg,early-cse,instsimplify,adce,simplifycfg";

static void init_x86_64(void)
{
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
}

static void init_aarch64(void)
{
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
}

static const struct backend {
    const char *name;
    const char *triple;
    void (*init)(void); /* may be repeated */
} backends[N_ARCHS] = {
    [ARCH_X86_64] = { "x86-64", "x86_64-unknown-linux-gnu", init_x86_64 },
    [ARCH_AARCH64] = { "aarch64", "aarch64-unknown-linux-gnu", init_aarch64 },
};

static const struct backend *backend_for(enum isa isa)
{
    return &backends[isas[isa].arch];
}

/* The linker wants the host's, whatever it links. */
void compile_init(void)
{
    backend_for(isa_of_host())->init();
}

static void dispose_message(char **message)
{
    LLVMDisposeMessage(*message);
}

/* Machines are slow to make, and live as long as the worker. */
static LLVMTargetMachineRef machine_for(enum isa isa)
{
    static LLVMTargetMachineRef machines[N_ISAS];
    if (!machines[isa]) {
        const struct backend *backend = backend_for(isa);
        backend->init();
        machines[isa] = LLVMCreateTargetMachine(
            LLVMGetTargetFromName(backend->name), backend->triple, isas[isa].llvm_cpu,
            isas[isa].llvm_features, LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall);
        /* So that a listing names its loops. */
        LLVMSetTargetMachineAsmVerbosity(machines[isa], true);
    }
    return machines[isa];
}

static const char *tune_cpu(struct target target)
{
    static char *host_cpu;
    if (target.cpu != TARGET_HOST)
        return target_cpu_name(target);
    if (isas[target.isa].arch != isas[isa_of_host()].arch)
        return isas[target.isa].llvm_cpu;
    if (!host_cpu)
        host_cpu = LLVMGetHostCPUName();
    return host_cpu;
}

static bool optimise(struct ir *ir, struct error *err)
{
    LLVMTargetMachineRef machine = machine_for(ir->isa);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
    LLVMSetTarget(ir->module, backend_for(ir->isa)->triple);
    LLVMSetModuleDataLayout(ir->module, layout);
    LLVMDisposeTargetData(layout);

    AUTO(dispose_message) char *message = NULL;
    if (LLVMVerifyModule(ir->module, LLVMReturnStatusAction, &message))
        return fail(err, ERR_COMPILE, "the generator wrote invalid IR: %s", message);

    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef failure = LLVMRunPasses(ir->module, passes, machine, options);
    LLVMDisposePassBuilderOptions(options);
    return llvm_succeeded(failure, "optimise", err);
}

static LLVMMemoryBufferRef emit(struct ir *ir, LLVMCodeGenFileType type, struct error *err)
{
    AUTO(dispose_message) char *message = NULL;
    LLVMMemoryBufferRef buffer = NULL;
    if (LLVMTargetMachineEmitToMemoryBuffer(machine_for(ir->isa), ir->module, type, &message,
                                            &buffer)) {
        error_set(err, ERR_COMPILE, "LLVM cannot emit the kernel: %s", message);
        LLVMDisposeMemoryBuffer(buffer);
        return NULL;
    }
    return buffer;
}

bool compile_module(struct ir *ir, int n_entries, struct text *image, struct error *err)
{
    if (!optimise(ir, err))
        return false;
    LLVMMemoryBufferRef object = emit(ir, LLVMObjectFile, err);
    return object && link_image(object /* consumed */, entry_names, n_entries, image, err);
}

bool compile_image(const struct kernel_key *key, struct text *image, struct error *err)
{
    /* A context for each kernel: types and constants pile up in one that is kept. */
    AUTO(ir_fini) struct ir ir;
    ir_init(&ir, key->target.isa);
    generate_kernel(&ir, key, tune_cpu(key->target));
    return compile_module(&ir, sink_has_stream(key->sink) ? N_ENTRIES : 1, image, err);
}

bool compile_listing(const struct kernel_key *key, struct text *ir_text, struct text *assembly,
                     struct error *err)
{
    AUTO(ir_fini) struct ir ir;
    ir_init(&ir, key->target.isa);
    generate_kernel(&ir, key, tune_cpu(key->target));
    if (!optimise(&ir, err))
        return false;
    AUTO(dispose_message) char *printed = LLVMPrintModuleToString(ir.module);
    text_add(ir_text, printed);

    LLVMMemoryBufferRef buffer = emit(&ir, LLVMAssemblyFile, err);
    if (!buffer)
        return false;
    text_add_bytes(assembly, LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer));
    LLVMDisposeMemoryBuffer(buffer);
    return !(ir_text->failed || assembly->failed) || fail_memory(err);
}
