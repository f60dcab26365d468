#include "codegen/compile.h"

#include "codegen/generate.h"
#include "codegen/link.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

static const char triple[] = "x86_64-unknown-linux-gnu";

/* The IR is already vector code, so these only tidy it. Each pass adds to a first use. */
static const char passes[] = "mem2reg,early-cse,instsimplify,adce,simplifycfg";

void compile_init(void)
{
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
}

static void dispose_message(char **message)
{
    LLVMDisposeMessage(*message);
}

/* Machines are slow to make, and live as long as the worker. */
static LLVMTargetMachineRef machine_for(enum isa isa)
{
    static LLVMTargetMachineRef machines[N_ISAS];
    if (!machines[isa])
        machines[isa] = LLVMCreateTargetMachine(
            LLVMGetTargetFromName("x86-64"), triple, isas[isa].llvm_cpu, isas[isa].llvm_features,
            LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall);
    return machines[isa];
}

static void generate(struct ir *ir, const struct kernel_key *key)
{
    static char *host_cpu;
    if (!host_cpu)
        host_cpu = LLVMGetHostCPUName();
    generate_kernel(ir, key,
                    key->target.cpu == TARGET_HOST ? host_cpu : target_cpu_name(key->target));
}

static bool optimise(struct ir *ir, struct error *err)
{
    LLVMTargetMachineRef machine = machine_for(ir->isa);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
    LLVMSetTarget(ir->module, triple);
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
    generate(&ir, key);
    return compile_module(&ir, sink_has_stream(key->sink) ? N_ENTRIES : 1, image, err);
}

bool compile_listing(const struct kernel_key *key, struct text *ir_text, struct text *assembly,
                     struct error *err)
{
    AUTO(ir_fini) struct ir ir;
    ir_init(&ir, key->target.isa);
    generate(&ir, key);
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
