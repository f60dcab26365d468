#include "tests/cuda/worker/lower.h"

#include "base/cleanup.h"
#include "kernel/abi.h"

#include <llvm-c/Target.h>
#include <stdio.h>
#include <string.h>

enum { SPACE_GENERIC = 0, SPACE_GLOBAL = 1, SPACE_SHARED = 3 };

/* The function that is being lowered. The values are NULL unless it is an entry. */
struct lowered {
    struct ir *ir;
    struct lowered_entry *entry;
    LLVMValueRef parameter, global_shift, shared_shift;
    uint32_t n_sites;
};

static const char *name_of(LLVMValueRef value)
{
    size_t length;
    return LLVMGetValueName2(value, &length);
}

static LLVMValueRef word(struct ir *ir, uint64_t bits)
{
    return ir_constant(ir, DTYPE_UINT64, 0, bits).ref;
}

static LLVMValueRef load_field(const struct lowered *at, size_t offset, LLVMTypeRef type)
{
    int64_t distance = (int64_t)offset - (int64_t)offsetof(struct gpu_thread, parameter);
    LLVMValueRef address = ir_offset(at->ir, at->parameter, ir_index(at->ir, distance));
    return LLVMBuildLoad2(at->ir->builder, type, address, "");
}

#define FIELD(at, field, dtype)                                                                    \
    load_field(at, offsetof(struct gpu_thread, field), ir_type((at)->ir, dtype, 0))

/* Memory */

/* What a pointer is an offset from. */
static LLVMValueRef root_of(LLVMValueRef pointer)
{
    for (;; pointer = LLVMGetOperand(pointer, 0)) {
        LLVMOpcode opcode = LLVMIsAConstantExpr(pointer)  ? LLVMGetConstOpcode(pointer)
                            : LLVMIsAInstruction(pointer) ? LLVMGetInstructionOpcode(pointer)
                                                          : LLVMUnreachable;
        if (opcode != LLVMGetElementPtr && opcode != LLVMAddrSpaceCast)
            return pointer;
    }
}

static bool lower_access(struct lowered *at, LLVMValueRef access, unsigned operand,
                         struct error *err)
{
    struct ir *ir = at->ir;
    LLVMValueRef pointer = LLVMGetOperand(access, operand), root = root_of(pointer);
    if (root == at->parameter || LLVMIsAAllocaInst(root))
        return true;
    unsigned space = LLVMGetPointerAddressSpace(LLVMTypeOf(root));
    bool is_shared = space == SPACE_SHARED;
    bool is_global = space == SPACE_GLOBAL && !LLVMIsAGlobalVariable(root);
    if ((is_shared || is_global) && !at->entry)
        return fail(err, ERR_COMPILE, "%s is no entry, but uses a GPU's memory",
                    name_of(ir->function));

    LLVMBuilderRef b = ir->builder;
    LLVMValueRef given = LLVMBuildPtrToInt(b, pointer, ir_type(ir, DTYPE_UINT64, 0), "");
    /* A generic pointer may be a table's, which is the host's, or a device's. */
    LLVMValueRef address =
        is_shared || is_global
            ? LLVMBuildAdd(b, given, is_shared ? at->shared_shift : at->global_shift, "")
            : LLVMBuildAnd(b, given, word(ir, DEVICE_DISTANCE - 1), "");
    /* A GPU faults on an address that lacks the stated alignment. So does this processor, once the
     * stray low bits are added at the top. Unlike a branch, that costs the compile little. */
    unsigned alignment = LLVMGetAlignment(access);
    if (alignment > 1) {
        LLVMValueRef shift = word(ir, 64 - __builtin_ctz(alignment));
        address = LLVMBuildAdd(b, address, LLVMBuildShl(b, address, shift, ""), "");
    }
    LLVMSetOperand(access, operand, LLVMBuildIntToPtr(b, address, LLVMTypeOf(pointer), ""));
    return true;
}

/* Makes the addresses in `shared` count from SHARED_ORIGIN. */
static bool lower_shared(struct ir *ir, struct lowering *lowering, struct error *err)
{
    lowering->shared_alignment = 1;
    LLVMValueRef shared = LLVMGetNamedGlobal(ir->module, "shared");
    if (!shared)
        return true;
    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(ir->module);
    lowering->shared_bytes = LLVMABISizeOfType(layout, LLVMGlobalGetValueType(shared));
    lowering->shared_alignment = LLVMPreferredAlignmentOfGlobal(layout, shared);
    if (lowering->shared_bytes > MAX_SHARED_BYTES)
        return fail(err, ERR_COMPILE, "a block cannot have %u bytes of shared memory",
                    lowering->shared_bytes);
    LLVMReplaceAllUsesWith(shared, LLVMConstIntToPtr(word(ir, SHARED_ORIGIN), LLVMTypeOf(shared)));
    LLVMDeleteGlobal(shared);
    return true;
}

/* Intrinsics */

static bool is_constant(LLVMValueRef call, unsigned operand, uint32_t expected)
{
    LLVMValueRef value = LLVMGetOperand(call, operand);
    return LLVMIsAConstantInt(value) && LLVMConstIntGetZExtValue(value) == expected;
}

static LLVMValueRef call_collective(struct lowered *at, enum collective kind, LLVMValueRef value,
                                    LLVMValueRef distance)
{
    struct ir *ir = at->ir;
    LLVMTypeRef i32 = ir_type(ir, DTYPE_UINT32, 0), types[] = { i32, i32, i32 };
    LLVMValueRef zero = LLVMConstNull(i32);
    LLVMValueRef args[] = { LLVMConstInt(i32, at->n_sites++ * N_COLLECTIVES + kind, false),
                            value ? LLVMBuildZExtOrBitCast(ir->builder, value, i32, "") : zero,
                            distance ? distance : zero };
    LLVMValueRef callee = load_field(at, offsetof(struct gpu_thread, collective),
                                     LLVMPointerTypeInContext(ir->context, SPACE_GENERIC));
    at->entry->has_collectives = true;
    return LLVMBuildCall2(ir->builder, LLVMFunctionType(i32, types, 3, false), callee, args, 3, "");
}

/* NULL if the stand-in has no such thing. */
static LLVMValueRef imitate(struct lowered *at, const char *name, LLVMValueRef call)
{
    if (strcmp(name, "read.ptx.sreg.tid.x") == 0)
        return FIELD(at, thread, DTYPE_UINT32);
    if (strcmp(name, "read.ptx.sreg.ctaid.x") == 0)
        return FIELD(at, block, DTYPE_UINT32);
    if (strcmp(name, "read.ptx.sreg.nctaid.x") == 0)
        return FIELD(at, n_blocks, DTYPE_UINT32);
    if (strcmp(name, "barrier0") == 0 ||
        (strcmp(name, "barrier.cta.sync.aligned.all") == 0 && is_constant(call, 0, 0)))
        return call_collective(at, BARRIER, NULL, NULL);
    if (strcmp(name, "vote.ballot.sync") == 0 && is_constant(call, 0, UINT32_MAX))
        return call_collective(at, BALLOT, LLVMGetOperand(call, 1), NULL);
    /* The last operand makes the whole warp one segment. */
    if (strcmp(name, "shfl.sync.bfly.i32") == 0 && is_constant(call, 0, UINT32_MAX) &&
        is_constant(call, 3, 31))
        return call_collective(at, SHUFFLE, LLVMGetOperand(call, 1), LLVMGetOperand(call, 2));
    return NULL;
}

static bool lower_call(struct lowered *at, LLVMValueRef call, struct error *err)
{
    static const char prefix[] = "llvm.nvvm.";
    const char *name = name_of(LLVMGetCalledValue(call));
    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return true;
    LLVMValueRef result = at->entry ? imitate(at, name + strlen(prefix), call) : NULL;
    if (!result)
        return fail(err, ERR_COMPILE, "the stand-in cannot imitate this use of %s in %s", name,
                    name_of(at->ir->function));
    if (LLVMGetFirstUse(call))
        LLVMReplaceAllUsesWith(call, result);
    LLVMInstructionEraseFromParent(call);
    return true;
}

/* Functions */

static bool lower_instruction(struct lowered *at, LLVMValueRef instruction, struct error *err)
{
    LLVMPositionBuilderBefore(at->ir->builder, instruction);
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMLoad:
    case LLVMAtomicCmpXchg:
    case LLVMAtomicRMW:
        return lower_access(at, instruction, 0, err);
    case LLVMStore:
        return lower_access(at, instruction, 1, err);
    case LLVMCall:
        return lower_call(at, instruction, err);
    default:
        return true;
    }
}

static bool begin_entry(struct lowered *at, struct error *err)
{
    struct ir *ir = at->ir;
    const char *name = name_of(ir->function);
    unsigned byval = LLVMGetEnumAttributeKindForName("byval", strlen("byval"));
    LLVMAttributeRef by_value = LLVMGetEnumAttributeAtIndex(ir->function, 1, byval);
    if (LLVMCountParams(ir->function) != 1 || !by_value || strlen(name) >= sizeof at->entry->name)
        return fail(err, ERR_COMPILE, "%s lacks the form of an entry", name);
    snprintf(at->entry->name, sizeof at->entry->name, "%s", name);
    at->entry->parameter_bytes =
        LLVMABISizeOfType(LLVMGetModuleDataLayout(ir->module), LLVMGetTypeAttributeValue(by_value));
    if (at->entry->parameter_bytes > MAX_PARAMETER_BYTES)
        return fail(err, ERR_COMPILE, "%s cannot have a parameter of %u bytes", name,
                    at->entry->parameter_bytes);
    LLVMRemoveEnumAttributeAtIndex(ir->function, 1, byval);
    LLVMSetFunctionCallConv(ir->function, LLVMCCallConv);
    LLVMSetLinkage(ir->function, LLVMInternalLinkage);

    LLVMBasicBlockRef first = LLVMGetEntryBasicBlock(ir->function);
    LLVMPositionBuilderBefore(ir->builder, LLVMGetFirstInstruction(first));
    at->parameter = LLVMGetParam(ir->function, 0);
    at->global_shift = FIELD(at, global_shift, DTYPE_UINT64);
    at->shared_shift = FIELD(at, shared_shift, DTYPE_UINT64);
    return true;
}

static bool lower_function(struct lowered *at, struct error *err)
{
    static const char *const of_the_gpu[] = { "target-cpu", "target-features" };
    LLVMValueRef function = at->ir->function;
    for (int i = 0; i < COUNT_OF(of_the_gpu); i++)
        LLVMRemoveStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, of_the_gpu[i],
                                         strlen(of_the_gpu[i]));
    if (at->entry && !begin_entry(at, err))
        return false;
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block)) {
        for (LLVMValueRef each = LLVMGetFirstInstruction(block), next; each; each = next) {
            next = LLVMGetNextInstruction(each);
            if (!lower_instruction(at, each, err))
                return false;
        }
    }
    return true;
}

static void write_dispatcher(struct ir *ir, LLVMValueRef *entries, int n_entries)
{
    /* An entry of the GPU may have the dispatcher's name. */
    for (int i = 0; i < n_entries; i++)
        LLVMSetValueName2(entries[i], "entry", strlen("entry"));
    struct lowered at = { ir, .parameter = ir_begin_function(ir, entry_name(ENTRY_RUN)) };
    struct ir_value chosen = { FIELD(&at, entry, DTYPE_UINT32), DTYPE_UINT32 };
    for (int i = 0; i < n_entries; i++) {
        struct ir_branch branch = ir_if(ir, ir_compare_with(ir, REL_EQ, chosen, i));
        LLVMBuildCall2(ir->builder, LLVMGlobalGetValueType(entries[i]), entries[i], &at.parameter,
                       1, "");
        ir_end_if(ir, &branch);
    }
    ir_return(ir, ir_index(ir, 0));
}

bool lower_module(struct ir *ir, struct lowering *lowering, struct error *err)
{
    *lowering = (struct lowering){ .magic = LOWERING_MAGIC };
    if (!lower_shared(ir, lowering, err))
        return false;
    LLVMValueRef entries[MAX_LOWERED_ENTRIES] = { NULL };
    for (ir->function = LLVMGetFirstFunction(ir->module); ir->function;
         ir->function = LLVMGetNextFunction(ir->function)) {
        if (LLVMIsDeclaration(ir->function))
            continue;
        struct lowered at = { ir };
        /* A driver finds only the functions that are marked as kernels. */
        if (LLVMGetFunctionCallConv(ir->function) == LLVMPTXKernelCallConv) {
            if (lowering->n_entries == MAX_LOWERED_ENTRIES)
                return fail(err, ERR_COMPILE, "the module has too many entries for the stand-in");
            entries[lowering->n_entries] = ir->function;
            at.entry = &lowering->entries[lowering->n_entries++];
        }
        if (!lower_function(&at, err))
            return false;
    }
    write_dispatcher(ir, entries, (int)lowering->n_entries);
    return true;
}
