#include "codegen/compile.h"

#include "codegen/cpu/backend.h"
#include "codegen/cuda/backend.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

static const struct generator *const generators[N_BACKENDS] = {
    [BACKEND_CPU] = &cpu_generator, [BACKEND_CUDA] = &cuda_generator
};

static const struct generator *generator_for(const struct ir *ir)
{
    return generators[isas[ir->isa].backend];
}

void compile_init(void)
{
    for (int i = 0; i < N_BACKENDS; i++)
        if (generators[i]->init)
            generators[i]->init();
}

static void dispose_message(char **message)
{
    LLVMDisposeMessage(*message);
}

bool compile_optimise(struct ir *ir, struct error *err)
{
    LLVMTargetMachineRef machine = generator_for(ir)->machine_for(ir->isa);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
    AUTO(dispose_message) char *triple = LLVMGetTargetMachineTriple(machine);
    LLVMSetTarget(ir->module, triple);
    LLVMSetModuleDataLayout(ir->module, layout);
    LLVMDisposeTargetData(layout);

    AUTO(dispose_message) char *message = NULL;
    if (LLVMVerifyModule(ir->module, LLVMReturnStatusAction, &message))
        return fail(err, ERR_COMPILE, "the generator wrote invalid IR: %s", message);

    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef failure = LLVMRunPasses(ir->module, generator_for(ir)->passes, machine, options);
    LLVMDisposePassBuilderOptions(options);
    return llvm_succeeded(failure, "optimise", err);
}

static LLVMMemoryBufferRef emit(struct ir *ir, LLVMCodeGenFileType type, struct error *err)
{
    AUTO(dispose_message) char *message = NULL;
    LLVMMemoryBufferRef buffer = NULL;
    if (LLVMTargetMachineEmitToMemoryBuffer(generator_for(ir)->machine_for(ir->isa), ir->module,
                                            type, &message, &buffer)) {
        error_set(err, ERR_COMPILE, "LLVM cannot emit the kernel: %s", message);
        LLVMDisposeMemoryBuffer(buffer);
        return NULL;
    }
    return buffer;
}

bool compile_module(struct ir *ir, int n_entries, struct text *image, struct error *err)
{
    if (!compile_optimise(ir, err))
        return false;
    LLVMMemoryBufferRef emitted = emit(ir, generator_for(ir)->file_type, err);
    return emitted && generator_for(ir)->link(emitted /* consumed */, n_entries, image, err);
}

bool compile_image(const struct kernel_key *key, struct text *image, struct error *err)
{
    /* A context for each kernel: types and constants pile up in one that is kept. */
    AUTO(ir_fini) struct ir ir;
    ir_init(&ir, key->target.isa);
    generator_for(&ir)->generate(&ir, key);
    return compile_module(&ir, key_sink(key)->n_passes, image, err);
}

bool compile_listing(const struct kernel_key *key, struct text *ir_text, struct text *assembly,
                     struct error *err)
{
    AUTO(ir_fini) struct ir ir;
    ir_init(&ir, key->target.isa);
    generator_for(&ir)->generate(&ir, key);
    if (!compile_optimise(&ir, err))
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
