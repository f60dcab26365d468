#include "codegen/cuda/backend.h"

#include "codegen/cuda/generate.h"

#include <llvm-c/Target.h>

/* With these defaults LLVM marks every addition and multiplication `.rn`, which forbids the driver
 * to fuse them, and divides and takes roots exactly. A test reads the PTX for that. */
static LLVMTargetMachineRef machine_for(enum isa isa)
{
    static LLVMTargetMachineRef machines[N_ISAS];
    if (!machines[isa]) {
        LLVMInitializeNVPTXTargetInfo();
        LLVMInitializeNVPTXTarget();
        LLVMInitializeNVPTXTargetMC();
        LLVMInitializeNVPTXAsmPrinter();
        machines[isa] = LLVMCreateTargetMachine(LLVMGetTargetFromName("nvptx64"),
                                                "nvptx64-nvidia-cuda", isas[isa].llvm_cpu,
                                                isas[isa].llvm_features, LLVMCodeGenLevelDefault,
                                                LLVMRelocDefault, LLVMCodeModelDefault);
    }
    return machines[isa];
}

static bool wrap_text(LLVMMemoryBufferRef ptx, int n_entries, struct text *image, struct error *err)
{
    size_t length = LLVMGetBufferSize(ptx);
    struct image_header header = { IMAGE_MAGIC, LAUNCH_ABI,
                                   (uint32_t)(sizeof header + length + 1) };
    for (int i = 0; i < n_entries; i++)
        header.entries[i] = sizeof header;
    text_add_bytes(image, &header, sizeof header);
    text_add_bytes(image, LLVMGetBufferStart(ptx), length);
    text_add_bytes(image, "", 1);
    LLVMDisposeMemoryBuffer(ptx);
    return !image->failed || fail_memory(err);
}

const struct generator cuda_generator = {
    .machine_for = machine_for,
    .generate = generate_grid,
    /* The element code is for vectors, and a thread has only plain numbers. */
    .passes = "mem2reg,scalarizer,early-cse,instsimplify,adce,simplifycfg",
    .file_type = LLVMAssemblyFile,
    .link = wrap_text,
};
