#include "codegen/cpu/backend.h"

#include "codegen/cpu/generate.h"
#include "codegen/cpu/link.h"

#include <llvm-c/Target.h>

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

static const struct llvm_target {
    const char *name;
    const char *triple;
    void (*init)(void); /* may be repeated */
} llvm_targets[N_ARCHS] = {
    [ARCH_X86_64] = { "x86-64", "x86_64-unknown-linux-gnu", init_x86_64 },
    [ARCH_AARCH64] = { "aarch64", "aarch64-unknown-linux-gnu", init_aarch64 },
};

static const struct llvm_target *llvm_target_for(enum isa isa)
{
    return &llvm_targets[isas[isa].arch];
}

/* The linker needs the host's target, whatever it links. */
static void init(void)
{
    llvm_target_for(isa_of_host())->init();
}

/* Machines are slow to make, and live as long as the worker. */
static LLVMTargetMachineRef machine_for(enum isa isa)
{
    static LLVMTargetMachineRef machines[N_ISAS];
    if (!machines[isa]) {
        const struct llvm_target *llvm_target = llvm_target_for(isa);
        llvm_target->init();
        machines[isa] = LLVMCreateTargetMachine(
            LLVMGetTargetFromName(llvm_target->name), llvm_target->triple, isas[isa].llvm_cpu,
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

static void generate(struct ir *ir, const struct kernel_key *key)
{
    generate_kernel(ir, key, tune_cpu(key->target));
}

const struct generator cpu_generator = {
    .init = init,
    .machine_for = machine_for,
    .generate = generate,
    .passes = "mem2reg,early-cse,instsimplify,adce,simplifycfg",
    .file_type = LLVMObjectFile,
    .link = link_image,
};
