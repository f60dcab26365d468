#include "codegen/cuda/gpu.h"

#include "base/cleanup.h"

enum { GLOBAL_SPACE = 1, SHARED_SPACE = 3, WORD_BYTES = 8 };

static LLVMValueRef int32(struct ir *ir, int64_t value)
{
    return ir_constant(ir, DTYPE_INT32, 0, (uint64_t)value).ref;
}

LLVMValueRef gpu_begin_entry(struct ir *ir, enum grid_entry entry, size_t n_bytes)
{
    LLVMTypeRef pointer = LLVMPointerTypeInContext(ir->context, 0);
    LLVMValueRef args = ir_begin_typed_function(
        ir, grid_entry_names[entry],
        LLVMFunctionType(LLVMVoidTypeInContext(ir->context), &pointer, 1, false));
    LLVMTypeRef words = LLVMArrayType2(ir_type(ir, DTYPE_INT64, 0), n_bytes / WORD_BYTES);
    unsigned by_value = LLVMGetEnumAttributeKindForName("byval", strlen("byval"));
    LLVMAddAttributeAtIndex(ir->function, 1, LLVMCreateTypeAttribute(ir->context, by_value, words));
    LLVMSetParamAlignment(args, WORD_BYTES);
    /* It states no size for a block. Given one, ptxas spills registers to fit more blocks at once.
     */
    LLVMSetFunctionCallConv(ir->function, LLVMPTXKernelCallConv);
    return args;
}

void gpu_end_entry(struct ir *ir)
{
    LLVMBuildRetVoid(ir->builder);
}

struct ir_value gpu_argument_at(struct ir *ir, LLVMValueRef args, struct ir_value offset)
{
    return ir_load_aligned(ir, ir_offset(ir, args, offset), DTYPE_INT64, 0, WORD_BYTES);
}

struct ir_value gpu_argument(struct ir *ir, LLVMValueRef args, size_t offset)
{
    return gpu_argument_at(ir, args, ir_index(ir, (int64_t)offset));
}

static struct ir_value call(struct ir *ir, const char *name, LLVMValueRef *args, int n_args)
{
    return (struct ir_value){ ir_intrinsic(ir, name, NULL, 0, args, n_args), DTYPE_UINT32 };
}

struct ir_value gpu_thread(struct ir *ir)
{
    return ir_resize(ir, call(ir, "llvm.nvvm.read.ptx.sreg.tid.x", NULL, 0), DTYPE_INT64);
}

struct ir_value gpu_block(struct ir *ir)
{
    return ir_resize(ir, call(ir, "llvm.nvvm.read.ptx.sreg.ctaid.x", NULL, 0), DTYPE_INT64);
}

struct ir_value gpu_n_blocks(struct ir *ir)
{
    return ir_resize(ir, call(ir, "llvm.nvvm.read.ptx.sreg.nctaid.x", NULL, 0), DTYPE_INT64);
}

static LLVMValueRef pointer_to(struct ir *ir, struct ir_value address)
{
    return LLVMBuildIntToPtr(ir->builder, address.ref,
                             LLVMPointerTypeInContext(ir->context, GLOBAL_SPACE), "");
}

struct ir_value gpu_load(struct ir *ir, struct ir_value address, enum dtype dtype, int lanes,
                         int alignment)
{
    return ir_load_aligned(ir, pointer_to(ir, address), dtype, lanes, alignment);
}

void gpu_store(struct ir *ir, struct ir_value address, struct ir_value value, int alignment)
{
    ir_store_aligned(ir, pointer_to(ir, address), value, alignment);
}

struct ir_value gpu_claim(struct ir *ir, struct ir_value address, struct ir_value word)
{
    LLVMValueRef outcome =
        LLVMBuildAtomicCmpXchg(ir->builder, pointer_to(ir, address), ir_index(ir, 0).ref, word.ref,
                               LLVMAtomicOrderingMonotonic, LLVMAtomicOrderingMonotonic, false);
    LLVMSetAlignment(outcome, WORD_BYTES);
    word.ref = LLVMBuildExtractValue(ir->builder, outcome, 0, "");
    return word;
}

struct ir_value gpu_ballot(struct ir *ir, struct ir_value truth)
{
    return call(ir, "llvm.nvvm.vote.ballot.sync", (LLVMValueRef[]){ int32(ir, -1), truth.ref }, 2);
}

struct ir_value gpu_shuffle(struct ir *ir, struct ir_value word, struct ir_value distance)
{
    struct ir_value result = ir_constant(ir, word.dtype, 0, 0);
    for (int shift = 0; shift < 64; shift += 32) {
        LLVMValueRef args[] = { int32(ir, -1),
                                ir_resize(ir, ir_with(ir, LLVMLShr, word, shift), DTYPE_UINT32).ref,
                                ir_resize(ir, distance, DTYPE_UINT32).ref,
                                int32(ir, WARP_THREADS - 1) };
        struct ir_value half = call(ir, "llvm.nvvm.shfl.sync.bfly.i32", args, COUNT_OF(args));
        result = ir_binary(ir, LLVMOr, result,
                           ir_with(ir, LLVMShl, ir_resize(ir, half, DTYPE_UINT64), shift));
    }
    return result;
}

/* Shared memory has a word for each thread. */
static LLVMValueRef shared_word(struct ir *ir, struct ir_value thread)
{
    LLVMValueRef words = LLVMGetNamedGlobal(ir->module, "shared");
    if (!words) {
        LLVMTypeRef type = LLVMArrayType2(ir_type(ir, DTYPE_INT64, 0), BLOCK_THREADS);
        words = LLVMAddGlobalInAddressSpace(ir->module, type, "shared", SHARED_SPACE);
        LLVMSetInitializer(words, LLVMGetUndef(type));
        LLVMSetLinkage(words, LLVMInternalLinkage);
        LLVMSetAlignment(words, WORD_BYTES);
    }
    return ir_offset(ir, words, ir_with(ir, LLVMMul, thread, WORD_BYTES));
}

/* LLVM 21 replaced the first intrinsic with the second, and no name serves both. */
static void wait_for_block(struct ir *ir)
{
    static const char until_21[] = "llvm.nvvm.barrier0";
    if (LLVMLookupIntrinsicID(until_21, strlen(until_21)))
        call(ir, until_21, NULL, 0);
    else
        call(ir, "llvm.nvvm.barrier.cta.sync.aligned.all", (LLVMValueRef[]){ int32(ir, 0) }, 1);
}

struct ir_value gpu_exchange(struct ir *ir, struct ir_value word, struct ir_value distance)
{
    struct ir_value thread = gpu_thread(ir);
    ir_store_aligned(ir, shared_word(ir, thread), word, WORD_BYTES);
    wait_for_block(ir);
    word = ir_load_aligned(ir, shared_word(ir, ir_binary(ir, LLVMXor, thread, distance)),
                           word.dtype, 0, WORD_BYTES);
    wait_for_block(ir);
    return word;
}
