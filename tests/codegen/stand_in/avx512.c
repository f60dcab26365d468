/* Runs the generator's AVX-512 strategies on a machine that has only AVX2.
 *
 * It takes the place of compile_image() in a worker (make/targets.mk). The IR is what the
 * instruction set in STAND_IN_FOR gets. Its few x86 intrinsics are then spelt another way, and
 * LLVM splits the wide vectors for the host. So this tests our IR, and not LLVM's AVX-512. */
#include "base/system.h"
#include "codegen/compile.h"
#include "codegen/cpu/generate.h"

bool compile_stand_in(const struct kernel_key *key, struct text *image, struct error *err);

/* A place in memory that holds `value`. */
static LLVMValueRef spill(struct ir *ir, LLVMValueRef call, LLVMValueRef value)
{
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(ir->function);
    LLVMPositionBuilderBefore(ir->builder, LLVMGetFirstInstruction(entry));
    LLVMValueRef slot = LLVMBuildAlloca(ir->builder, LLVMTypeOf(value), "");
    LLVMPositionBuilderBefore(ir->builder, call);
    LLVMBuildStore(ir->builder, value, slot);
    return slot;
}

static LLVMValueRef expand(struct ir *ir, LLVMValueRef call)
{
    LLVMTypeRef type = LLVMTypeOf(call);
    LLVMValueRef args[] = { spill(ir, call, LLVMGetOperand(call, 0)), LLVMGetOperand(call, 2),
                            LLVMGetOperand(call, 1) };
    return ir_intrinsic(ir, "llvm.masked.expandload", &type, 1, args, 3);
}

static LLVMValueRef compress(struct ir *ir, LLVMValueRef call)
{
    LLVMTypeRef type = LLVMTypeOf(call);
    LLVMValueRef args[] = { LLVMGetOperand(call, 0), spill(ir, call, LLVMGetOperand(call, 1)),
                            LLVMGetOperand(call, 2) };
    ir_intrinsic(ir, "llvm.masked.compressstore", &type, 1, args, 3);
    return LLVMBuildLoad2(ir->builder, type, args[1], "");
}

static LLVMValueRef shuffle_bytes(struct ir *ir, LLVMValueRef call)
{
    struct ir_value halves[2];
    LLVMPositionBuilderBefore(ir->builder, call);
    for (int half = 0; half < 2; half++) {
        LLVMValueRef args[2];
        for (int i = 0; i < 2; i++) {
            struct ir_value whole = { LLVMGetOperand(call, i), DTYPE_INT8, 64 };
            args[i] = ir_slice(ir, whole, 32 * half, 32).ref;
        }
        halves[half] =
            (struct ir_value){ ir_intrinsic(ir, "llvm.x86.avx2.pshuf.b", NULL, 0, args, 2),
                               DTYPE_INT8, 32 };
    }
    return ir_join(ir, halves[0], halves[1]).ref;
}

/* For a whole n of up to twice the exponent's bias, in two steps that are each in range. */
static LLVMValueRef scale(struct ir *ir, LLVMValueRef call)
{
    LLVMPositionBuilderBefore(ir->builder, call);
    LLVMTypeRef type = LLVMTypeOf(call);
    int lanes = (int)LLVMGetVectorSize(type);
    enum dtype dtype = lanes == 16 ? DTYPE_FLOAT32 : DTYPE_FLOAT64;
    struct ir_value args[4];
    for (int i = 0; i < 4; i++)
        args[i] = ir_reinterpret(ir, (struct ir_value){ LLVMGetOperand(call, i) },
                                 i < 3 ? dtype : DTYPE_MASK, lanes);
    struct ir_value is_number = ir_compare(ir, REL_EQ, args[1], args[1]);
    struct ir_value n = ir_convert(ir, ir_choose(ir, is_number, args[1], args[2]),
                                   dtype_integer(dtype_size(dtype), true));
    struct ir_value half = ir_with(ir, LLVMAShr, n, 1), result = args[0];
    struct ir_value steps[] = { half, ir_binary(ir, LLVMSub, n, half) };
    for (int i = 0; i < 2; i++) {
        struct ir_value power = ir_with(ir, LLVMShl, steps[i], dtypes[dtype].fraction_bits);
        power = ir_with(ir, LLVMAdd, power, (int64_t)dtype_one(dtype));
        result = ir_float_binary(ir, LLVMFMul, result, ir_reinterpret(ir, power, dtype, lanes));
    }
    return LLVMBuildBitCast(ir->builder, ir_choose(ir, args[3], result, args[2]).ref, type, "");
}

static const struct {
    const char *prefix;
    LLVMValueRef (*spell)(struct ir *ir, LLVMValueRef call);
} stand_ins[] = {
    { "llvm.x86.avx512.mask.expand", expand },
    { "llvm.x86.avx512.mask.compress", compress },
    { "llvm.x86.avx512.pshuf.b", shuffle_bytes },
    { "llvm.x86.avx512.mask.scalef", scale },
};

static void replace_calls(struct ir *ir, LLVMValueRef callee,
                          LLVMValueRef (*spell)(struct ir *ir, LLVMValueRef call))
{
    for (LLVMUseRef use; (use = LLVMGetFirstUse(callee));) {
        LLVMValueRef call = LLVMGetUser(use);
        ir->function = LLVMGetBasicBlockParent(LLVMGetInstructionParent(call));
        LLVMReplaceAllUsesWith(call, spell(ir, call));
        LLVMInstructionEraseFromParent(call);
    }
}

bool compile_stand_in(const struct kernel_key *key, struct text *image, struct error *err)
{
    const char *name = env_get("STAND_IN_FOR");
    enum isa isa;
    if (!isa_parse(name ? name : "", &isa, err))
        return false;
    AUTO(ir_fini) struct ir ir;
    ir_init(&ir, isa);
    generate_kernel(&ir, key, isas[ISA_AVX2].llvm_cpu);
    for (LLVMValueRef each = LLVMGetFirstFunction(ir.module); each;
         each = LLVMGetNextFunction(each)) {
        size_t length;
        const char *callee = LLVMGetValueName2(each, &length);
        for (int i = 0; i < COUNT_OF(stand_ins); i++)
            if (strncmp(callee, stand_ins[i].prefix, strlen(stand_ins[i].prefix)) == 0)
                replace_calls(&ir, each, stand_ins[i].spell);
    }
    ir.isa = ISA_AVX2;
    return compile_module(&ir, key_sink(key)->n_passes, image, err);
}
