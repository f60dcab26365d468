#include "tests/cuda/worker/append.h"

#include "codegen/cpu/link.h"
#include "kernel/abi.h"
#include "tests/cuda/worker/lower.h"

#include <llvm-c/TargetMachine.h>

/* With AVX2's set, LLVM needs no library for a fused multiply-add or a float16. It does not
 * optimise, since most kernels of the tests take longer to compile than to run. */
static LLVMTargetMachineRef host_machine(void)
{
    static LLVMTargetMachineRef machine;
    if (!machine)
        machine = LLVMCreateTargetMachine(LLVMGetTargetFromName("x86-64"),
                                          "x86_64-unknown-linux-gnu", isas[ISA_AVX2].llvm_cpu, "",
                                          LLVMCodeGenLevelNone, LLVMRelocPIC, LLVMCodeModelSmall);
    return machine;
}

static bool append_host_image(struct ir *ir, struct text *image, struct error *err)
{
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(host_machine());
    LLVMSetTarget(ir->module, "x86_64-unknown-linux-gnu");
    LLVMSetModuleDataLayout(ir->module, layout);
    LLVMDisposeTargetData(layout);

    char *message = NULL;
    LLVMMemoryBufferRef object = NULL;
    if (LLVMTargetMachineEmitToMemoryBuffer(host_machine(), ir->module, LLVMObjectFile, &message,
                                            &object)) {
        error_set(err, ERR_COMPILE, "LLVM cannot emit the host's lowering: %s", message);
        LLVMDisposeMessage(message);
        return false;
    }
    return link_image(object /* consumed */, 1, image, err);
}

bool append_lowering(struct ir *ir, struct text *image, struct error *err)
{
    struct lowering lowering;
    if (!lower_module(ir, &lowering, err))
        return false;
    text_add_bytes(image, &lowering, sizeof lowering);
    if (!append_host_image(ir, image, err))
        return false;
    text_add_bytes(image, "", 1); /* a GPU's image ends in a NUL */
    if (image->failed)
        return fail_memory(err);
    ((struct image_header *)image->data)->size = (uint32_t)image->size;
    return true;
}
