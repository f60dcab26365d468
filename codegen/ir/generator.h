/* A back end's table of functions in the compile worker. runtime/backend.h has its other half,
 * which runs what this one makes. One thread. */
#pragma once

#include "codegen/ir/ir.h"

#include <llvm-c/TargetMachine.h>

struct generator {
    /* NULL, or called once, before the others. */
    void (*init)(void);
    /* The machine lives as long as the process. */
    LLVMTargetMachineRef (*machine_for)(enum isa isa);
    /* Adds the key's entries to the module. The key has passed key_decode(). */
    void (*generate)(struct ir *ir, const struct kernel_key *key);
    /* The IR is written as it should run, so these only tidy it. Each adds to a first use. */
    const char *passes;
    /* What LLVM emits for `link`, which consumes it and appends the image to `image`. */
    LLVMCodeGenFileType file_type;
    bool (*link)(LLVMMemoryBufferRef emitted, int n_entries, struct text *image, struct error *err);
};
