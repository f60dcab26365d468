#include "codegen/ir/ir.h"

#include "base/cleanup.h"

#include <assert.h>

void ir_init(struct ir *ir, enum isa isa)
{
    *ir = (struct ir){ .context = LLVMContextCreate(), .isa = isa, .max_lanes = MAX_LANES };
    ir->module = LLVMModuleCreateWithNameInContext("kernel", ir->context);
    ir->builder = LLVMCreateBuilderInContext(ir->context);
}

void ir_fini(struct ir *ir)
{
    LLVMDisposeBuilder(ir->builder);
    LLVMDisposeModule(ir->module);
    LLVMContextDispose(ir->context);
}

bool llvm_succeeded(LLVMErrorRef failure, const char *action, struct error *err)
{
    if (!failure)
        return true;
    char *message = LLVMGetErrorMessage(failure);
    error_set(err, ERR_COMPILE, "LLVM cannot %s the kernel: %s", action, message);
    LLVMDisposeErrorMessage(message);
    return false;
}

static LLVMTypeRef with_lanes(LLVMTypeRef element, int lanes)
{
    return lanes ? LLVMVectorType(element, lanes) : element;
}

LLVMTypeRef ir_type(struct ir *ir, enum dtype dtype, int lanes)
{
    unsigned n_bits = dtype == DTYPE_MASK ? 1 : 8 * dtype_size(dtype);
    return with_lanes(LLVMIntTypeInContext(ir->context, n_bits), lanes);
}

static LLVMBasicBlockRef new_label(struct ir *ir, const char *name)
{
    return LLVMAppendBasicBlockInContext(ir->context, ir->function, name);
}

/* Keeps the blocks in the order that they are written, which is the order that people read. */
static void continue_in(struct ir *ir, LLVMBasicBlockRef block)
{
    LLVMMoveBasicBlockAfter(block, LLVMGetInsertBlock(ir->builder));
    LLVMPositionBuilderAtEnd(ir->builder, block);
}

void ir_add_attribute(struct ir *ir, const char *name, const char *value)
{
    LLVMAttributeRef attribute =
        value ? LLVMCreateStringAttribute(ir->context, name, strlen(name), value, strlen(value))
              : LLVMCreateEnumAttribute(ir->context,
                                        LLVMGetEnumAttributeKindForName(name, strlen(name)), 0);
    LLVMAddAttributeAtIndex(ir->function, LLVMAttributeFunctionIndex, attribute);
}

LLVMValueRef ir_begin_function(struct ir *ir, const char *name)
{
    LLVMTypeRef argument = LLVMPointerTypeInContext(ir->context, 0);
    return ir_begin_typed_function(
        ir, name, LLVMFunctionType(ir_type(ir, DTYPE_INT64, 0), &argument, 1, false));
}

LLVMValueRef ir_begin_typed_function(struct ir *ir, const char *name, LLVMTypeRef type)
{
    ir->function = LLVMAddFunction(ir->module, name, type);
    ir_add_attribute(ir, "nounwind", NULL);
    LLVMPositionBuilderAtEnd(ir->builder, new_label(ir, "entry"));
    return LLVMGetParam(ir->function, 0);
}

void ir_return(struct ir *ir, struct ir_value value)
{
    LLVMBuildRet(ir->builder, value.ref);
}

LLVMValueRef ir_intrinsic(struct ir *ir, const char *name, LLVMTypeRef *overloads, int n_overloads,
                          LLVMValueRef *args, int n_args)
{
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    assert(id != 0);
    LLVMValueRef callee = LLVMGetIntrinsicDeclaration(ir->module, id, overloads, n_overloads);
    return LLVMBuildCall2(ir->builder, LLVMGlobalGetValueType(callee), callee, args, n_args, "");
}

struct ir_value ir_constant(struct ir *ir, enum dtype dtype, int lanes, uint64_t bits)
{
    LLVMValueRef number = LLVMConstInt(ir_type(ir, dtype, 0), bits, false);
    return ir_splat(ir, (struct ir_value){ number, dtype, 0 }, lanes);
}

struct ir_value ir_index(struct ir *ir, int64_t value)
{
    return ir_constant(ir, DTYPE_INT64, 0, (uint64_t)value);
}

struct ir_value ir_bytes(struct ir *ir, const uint8_t *bytes, int lanes)
{
    assert(lanes <= MAX_LANES);
    LLVMValueRef numbers[MAX_LANES];
    for (int i = 0; i < lanes; i++)
        numbers[i] = ir_constant(ir, DTYPE_UINT8, 0, bytes[i]).ref;
    return (struct ir_value){ LLVMConstVector(numbers, lanes), DTYPE_UINT8, lanes };
}

static LLVMValueRef lane_number(struct ir *ir, int lane)
{
    return LLVMConstInt(ir_type(ir, DTYPE_INT32, 0), lane, false);
}

struct ir_value ir_splat(struct ir *ir, struct ir_value number, int lanes)
{
    if (lanes == 0)
        return number;
    LLVMValueRef none = LLVMGetPoison(ir_type(ir, number.dtype, lanes));
    LLVMValueRef one =
        LLVMBuildInsertElement(ir->builder, none, number.ref, lane_number(ir, 0), "");
    LLVMValueRef zeros = LLVMConstNull(ir_type(ir, DTYPE_INT32, lanes));
    return (struct ir_value){ LLVMBuildShuffleVector(ir->builder, one, none, zeros, ""),
                              number.dtype, lanes };
}

struct ir_value ir_binary(struct ir *ir, LLVMOpcode opcode, struct ir_value a, struct ir_value b)
{
    a.ref = LLVMBuildBinOp(ir->builder, opcode, a.ref, b.ref, "");
    return a;
}

struct ir_value ir_with(struct ir *ir, LLVMOpcode opcode, struct ir_value a, int64_t b)
{
    return ir_binary(ir, opcode, a, ir_constant(ir, a.dtype, a.lanes, (uint64_t)b));
}

struct ir_value ir_not(struct ir *ir, struct ir_value a)
{
    a.ref = LLVMBuildNot(ir->builder, a.ref, "");
    return a;
}

static LLVMTypeRef float_type(struct ir *ir, enum dtype dtype, int lanes)
{
    assert(dtype_is_float(dtype) && dtype != DTYPE_BFLOAT16);
    return with_lanes(dtype == DTYPE_FLOAT16   ? LLVMHalfTypeInContext(ir->context)
                      : dtype == DTYPE_FLOAT32 ? LLVMFloatTypeInContext(ir->context)
                                               : LLVMDoubleTypeInContext(ir->context),
                      lanes);
}

static LLVMValueRef as_float(struct ir *ir, struct ir_value a)
{
    return LLVMBuildBitCast(ir->builder, a.ref, float_type(ir, a.dtype, a.lanes), "");
}

struct ir_value ir_convert(struct ir *ir, struct ir_value a, enum dtype dtype)
{
    if (!dtype_is_float(dtype) && !dtype_is_float(a.dtype))
        return ir_resize(ir, a, dtype);
    if (!dtype_is_float(dtype)) {
        a.ref = LLVMBuildCast(ir->builder, dtypes[dtype].is_signed ? LLVMFPToSI : LLVMFPToUI,
                              as_float(ir, a), ir_type(ir, dtype, a.lanes), "");
        a.dtype = dtype;
        return a;
    }
    if (a.lanes == 1) /* LLVM 19 crashes on widening a vector of one half for AArch64 */
        return ir_splat(ir, ir_convert(ir, ir_lane(ir, a, ir_index(ir, 0)), dtype), 1);
    LLVMTypeRef type = float_type(ir, dtype, a.lanes);
    if (dtype_is_float(a.dtype))
        a.ref = LLVMBuildFPCast(ir->builder, as_float(ir, a), type, "");
    else
        a.ref = LLVMBuildCast(ir->builder, dtypes[a.dtype].is_signed ? LLVMSIToFP : LLVMUIToFP,
                              a.ref, type, "");
    return ir_reinterpret(ir, a, dtype, a.lanes);
}

static enum dtype float_of_width(enum dtype dtype)
{
    assert(dtype_size(dtype) >= 4);
    return dtype_size(dtype) == 8 ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
}

struct ir_value ir_float_binary(struct ir *ir, LLVMOpcode opcode, struct ir_value a,
                                struct ir_value b)
{
    enum dtype dtype = a.dtype;
    a.dtype = b.dtype = float_of_width(dtype);
    a.ref = LLVMBuildBinOp(ir->builder, opcode, as_float(ir, a), as_float(ir, b), "");
    return ir_reinterpret(ir, a, dtype, a.lanes);
}

struct ir_value ir_float_call(struct ir *ir, const char *name, const struct ir_value *args,
                              int n_args)
{
    assert(n_args >= 1 && n_args <= 3);
    LLVMValueRef floats[3];
    for (int i = 0; i < n_args; i++)
        floats[i] = as_float(ir, args[i]);
    struct ir_value result = args[0];
    LLVMTypeRef type = float_type(ir, result.dtype, result.lanes);
    result.ref = ir_intrinsic(ir, name, &type, 1, floats, n_args);
    return ir_reinterpret(ir, result, result.dtype, result.lanes);
}

struct ir_value ir_real(struct ir *ir, struct ir_value model, double value)
{
    return ir_constant(ir, model.dtype, model.lanes, float_encode(model.dtype, value));
}

struct ir_value ir_any(struct ir *ir, struct ir_value mask)
{
    LLVMTypeRef type = LLVMTypeOf(mask.ref);
    if (mask.lanes)
        mask.ref = ir_intrinsic(ir, "llvm.vector.reduce.or", &type, 1, &mask.ref, 1);
    mask.lanes = 0;
    return mask;
}

_Static_assert((int)LLVMRealOGE == (REL_GT | REL_EQ) && (int)LLVMRealOLT == REL_LT &&
                   (int)LLVMRealUNE == (REL_ALL & ~REL_EQ),
               "a relation is a predicate");

struct ir_value ir_compare(struct ir *ir, int relation, struct ir_value a, struct ir_value b)
{
    static const LLVMIntPredicate predicates[][2] = {
        [REL_EQ] = { LLVMIntEQ, LLVMIntEQ },   [REL_LT | REL_GT] = { LLVMIntNE, LLVMIntNE },
        [REL_GT] = { LLVMIntUGT, LLVMIntSGT }, [REL_GT | REL_EQ] = { LLVMIntUGE, LLVMIntSGE },
        [REL_LT] = { LLVMIntULT, LLVMIntSLT }, [REL_LT | REL_EQ] = { LLVMIntULE, LLVMIntSLE },
    };
    struct ir_value mask = { .dtype = DTYPE_MASK, .lanes = a.lanes };
    int ordered = relation & ~REL_UNORDERED;
    if (dtype_is_float(a.dtype))
        mask.ref = LLVMBuildFCmp(ir->builder, (LLVMRealPredicate)relation, as_float(ir, a),
                                 as_float(ir, b), "");
    else if (ordered == 0 || ordered == COUNT_OF(predicates))
        mask = ir_constant(ir, DTYPE_MASK, a.lanes, ordered != 0);
    else
        mask.ref = LLVMBuildICmp(ir->builder, predicates[ordered][dtypes[a.dtype].is_signed], a.ref,
                                 b.ref, "");
    return mask;
}

struct ir_value ir_compare_with(struct ir *ir, int relation, struct ir_value a, int64_t b)
{
    return ir_compare(ir, relation, a, ir_constant(ir, a.dtype, a.lanes, (uint64_t)b));
}

struct ir_value ir_choose(struct ir *ir, struct ir_value mask, struct ir_value a, struct ir_value b)
{
    a.ref = LLVMBuildSelect(ir->builder, mask.ref, a.ref, b.ref, "");
    return a;
}

struct ir_value ir_choose_number(struct ir *ir, struct ir_value mask, struct ir_value a,
                                 struct ir_value b)
{
    if (a.dtype != DTYPE_FLOAT32 && a.dtype != DTYPE_FLOAT64)
        return ir_choose(ir, mask, a, b);
    LLVMValueRef first = as_float(ir, a);
    a.ref = LLVMBuildSelect(ir->builder, mask.ref, first, as_float(ir, b), "");
    return ir_reinterpret(ir, a, a.dtype, a.lanes);
}

struct ir_value ir_resize(struct ir *ir, struct ir_value a, enum dtype dtype)
{
    LLVMValueRef ref = LLVMBuildIntCast2(ir->builder, a.ref, ir_type(ir, dtype, a.lanes),
                                         dtypes[a.dtype].is_signed, "");
    return (struct ir_value){ ref, dtype, a.lanes };
}

struct ir_value ir_reinterpret(struct ir *ir, struct ir_value a, enum dtype dtype, int lanes)
{
    return (struct ir_value){ LLVMBuildBitCast(ir->builder, a.ref, ir_type(ir, dtype, lanes), ""),
                              dtype, lanes };
}

static LLVMValueRef count_from(struct ir *ir, enum dtype dtype, int first, int lanes)
{
    assert(lanes <= MAX_LANES);
    LLVMValueRef numbers[MAX_LANES];
    for (int i = 0; i < lanes; i++)
        numbers[i] = LLVMConstInt(ir_type(ir, dtype, 0), first + i, false);
    return LLVMConstVector(numbers, lanes);
}

struct ir_value ir_lane_numbers(struct ir *ir, int lanes)
{
    return (struct ir_value){ count_from(ir, DTYPE_INT64, 0, lanes), DTYPE_INT64, lanes };
}

struct ir_value ir_pick(struct ir *ir, struct ir_value a, const int *picks, int lanes)
{
    assert(lanes <= MAX_LANES);
    LLVMValueRef numbers[MAX_LANES];
    for (int i = 0; i < lanes; i++)
        numbers[i] = lane_number(ir, picks[i] >= 0 && picks[i] < a.lanes ? picks[i] : a.lanes);
    a.ref = LLVMBuildShuffleVector(ir->builder, a.ref, LLVMGetUndef(LLVMTypeOf(a.ref)),
                                   LLVMConstVector(numbers, lanes), "");
    a.lanes = lanes;
    return a;
}

struct ir_value ir_slice(struct ir *ir, struct ir_value a, int first, int lanes)
{
    if (lanes == a.lanes && first == 0)
        return a;
    int picks[MAX_LANES];
    for (int i = 0; i < lanes; i++)
        picks[i] = first + i;
    return ir_pick(ir, a, picks, lanes);
}

struct ir_value ir_join(struct ir *ir, struct ir_value a, struct ir_value b)
{
    a.lanes *= 2;
    a.ref = LLVMBuildShuffleVector(ir->builder, a.ref, b.ref,
                                   count_from(ir, DTYPE_INT32, 0, a.lanes), "");
    return a;
}

struct ir_value ir_lane(struct ir *ir, struct ir_value a, struct ir_value number)
{
    return (struct ir_value){ LLVMBuildExtractElement(ir->builder, a.ref, number.ref, ""), a.dtype,
                              0 };
}

struct ir_value ir_vector(struct ir *ir, const struct ir_value *numbers, int lanes)
{
    struct ir_value vector = { LLVMGetPoison(ir_type(ir, numbers->dtype, lanes)), numbers->dtype,
                               lanes };
    for (int i = 0; i < lanes; i++)
        vector.ref =
            LLVMBuildInsertElement(ir->builder, vector.ref, numbers[i].ref, lane_number(ir, i), "");
    return vector;
}

struct ir_value ir_multiply_high(struct ir *ir, struct ir_value a, struct ir_value b)
{
    LLVMBuilderRef builder = ir->builder;
    LLVMTypeRef wide = LLVMInt128TypeInContext(ir->context);
    LLVMValueRef first = LLVMBuildZExt(builder, a.ref, wide, "");
    LLVMValueRef product =
        LLVMBuildMul(builder, first, LLVMBuildZExt(builder, b.ref, wide, ""), "");
    product = LLVMBuildLShr(builder, product, LLVMConstInt(wide, 64, false), "");
    a.ref = LLVMBuildTrunc(builder, product, LLVMTypeOf(a.ref), "");
    return a;
}

struct ir_value ir_leading_zeros(struct ir *ir, struct ir_value bits)
{
    LLVMTypeRef type = LLVMTypeOf(bits.ref);
    LLVMValueRef args[] = { bits.ref, ir_constant(ir, DTYPE_MASK, 0, 0).ref };
    bits.ref = ir_intrinsic(ir, "llvm.ctlz", &type, 1, args, 2);
    return bits;
}

struct ir_value ir_minimum(struct ir *ir, struct ir_value a, struct ir_value b)
{
    LLVMTypeRef type = LLVMTypeOf(a.ref);
    a.ref = ir_intrinsic(ir, "llvm.umin", &type, 1, (LLVMValueRef[]){ a.ref, b.ref }, 2);
    return a;
}

struct ir_value ir_swap_bytes(struct ir *ir, struct ir_value a)
{
    LLVMTypeRef type = LLVMTypeOf(a.ref);
    a.ref = ir_intrinsic(ir, "llvm.bswap", &type, 1, &a.ref, 1);
    return a;
}

struct ir_value ir_mirror_bytes(struct ir *ir, struct ir_value a)
{
    LLVMTypeRef type = LLVMTypeOf(a.ref);
    a.ref = ir_intrinsic(ir, "llvm.bitreverse", &type, 1, &a.ref, 1);
    return dtype_size(a.dtype) > 1 ? ir_swap_bytes(ir, a) : a;
}

struct ir_value ir_count_ones(struct ir *ir, struct ir_value bits)
{
    LLVMTypeRef type = LLVMTypeOf(bits.ref);
    bits.ref = ir_intrinsic(ir, "llvm.ctpop", &type, 1, &bits.ref, 1);
    return bits;
}

struct ir_value ir_lowest_one(struct ir *ir, struct ir_value non_zero_bits)
{
    LLVMTypeRef type = LLVMTypeOf(non_zero_bits.ref);
    LLVMValueRef args[] = { non_zero_bits.ref, ir_constant(ir, DTYPE_MASK, 0, 1).ref };
    non_zero_bits.ref = ir_intrinsic(ir, "llvm.cttz", &type, 1, args, 2);
    return non_zero_bits;
}

LLVMValueRef ir_offset(struct ir *ir, LLVMValueRef pointer, struct ir_value n_bytes)
{
    return LLVMBuildGEP2(ir->builder, ir_type(ir, DTYPE_UINT8, 0), pointer, &n_bytes.ref, 1, "");
}

static LLVMValueRef load_unaligned(struct ir *ir, LLVMTypeRef type, LLVMValueRef pointer)
{
    LLVMValueRef load = LLVMBuildLoad2(ir->builder, type, pointer, "");
    LLVMSetAlignment(load, 1);
    return load;
}

static void store_unaligned(struct ir *ir, LLVMValueRef value, LLVMValueRef pointer)
{
    LLVMSetAlignment(LLVMBuildStore(ir->builder, value, pointer), 1);
}

struct ir_value ir_load_aligned(struct ir *ir, LLVMValueRef pointer, enum dtype dtype, int lanes,
                                int alignment)
{
    LLVMValueRef load = LLVMBuildLoad2(ir->builder, ir_type(ir, dtype, lanes), pointer, "");
    LLVMSetAlignment(load, alignment);
    return (struct ir_value){ load, dtype, lanes };
}

void ir_store_aligned(struct ir *ir, LLVMValueRef pointer, struct ir_value value, int alignment)
{
    LLVMSetAlignment(LLVMBuildStore(ir->builder, value.ref, pointer), alignment);
}

LLVMValueRef ir_pointer_field(struct ir *ir, LLVMValueRef record, size_t offset)
{
    return load_unaligned(ir, LLVMPointerTypeInContext(ir->context, 0),
                          ir_offset(ir, record, ir_index(ir, (int64_t)offset)));
}

struct ir_value ir_field(struct ir *ir, LLVMValueRef record, size_t offset, enum dtype dtype)
{
    LLVMValueRef pointer = ir_offset(ir, record, ir_index(ir, (int64_t)offset));
    return (struct ir_value){ load_unaligned(ir, ir_type(ir, dtype, 0), pointer), dtype, 0 };
}

struct ir_array ir_table(struct ir *ir, const char *name, const void *bytes, size_t size)
{
    LLVMValueRef table = LLVMGetNamedGlobal(ir->module, name);
    if (!table) {
        LLVMValueRef contents = LLVMConstStringInContext2(ir->context, bytes, size, true);
        table = LLVMAddGlobal(ir->module, LLVMTypeOf(contents), name);
        LLVMSetInitializer(table, contents);
        LLVMSetGlobalConstant(table, true);
        LLVMSetLinkage(table, LLVMPrivateLinkage);
        LLVMSetAlignment(table, 64);
    }
    return (struct ir_array){ .base = table, .dtype = DTYPE_INT8 };
}

static LLVMValueRef element_address(struct ir *ir, struct ir_array array, struct ir_value index)
{
    if (array.layout == LAYOUT_BROADCAST)
        return array.base;
    if (array.layout != LAYOUT_CONTIGUOUS)
        return ir_offset(ir, array.base, ir_binary(ir, LLVMMul, index, array.stride));
    return LLVMBuildGEP2(ir->builder, ir_type(ir, array.dtype, 0), array.base, &index.ref, 1, "");
}

/* Two whole vectors, which overlap by one element so that the second ends with the last one wanted.
 */
static struct ir_value load_step_2(struct ir *ir, struct ir_array array, struct ir_value index,
                                   int lanes)
{
    array.layout = LAYOUT_CONTIGUOUS;
    struct ir_value first = ir_with(ir, LLVMShl, index, 1);
    struct ir_value low = ir_load(ir, array, first, lanes);
    struct ir_value high = ir_load(ir, array, ir_with(ir, LLVMAdd, first, lanes - 1), lanes);
    LLVMValueRef picks[MAX_LANES];
    for (int i = 0; i < lanes; i++)
        picks[i] = lane_number(ir, 2 * i + (2 * i >= lanes));
    low.ref =
        LLVMBuildShuffleVector(ir->builder, low.ref, high.ref, LLVMConstVector(picks, lanes), "");
    return low;
}

struct ir_value ir_load(struct ir *ir, struct ir_array array, struct ir_value index, int lanes)
{
    if (array.layout == LAYOUT_STEP_2 && lanes > 1)
        return load_step_2(ir, array, index, lanes);
    LLVMValueRef address = element_address(ir, array, index);
    LLVMTypeRef element = ir_type(ir, array.dtype, 0);
    struct ir_value value = { .dtype = array.dtype };
    if (array.layout == LAYOUT_BROADCAST || lanes == 0) {
        value.ref = load_unaligned(ir, element, address);
        return ir_splat(ir, value, lanes);
    }

    value.lanes = lanes;
    if (array.layout == LAYOUT_CONTIGUOUS) {
        value.ref = load_unaligned(ir, with_lanes(element, lanes), address);
        return value;
    }
    /* Lane by lane: gather instructions lack the narrow widths, and are slow on many CPUs. */
    value.ref = LLVMGetPoison(with_lanes(element, lanes));
    for (int lane = 0; lane < lanes; lane++) {
        value.ref =
            LLVMBuildInsertElement(ir->builder, value.ref, load_unaligned(ir, element, address),
                                   lane_number(ir, lane), "");
        address = ir_offset(ir, address, array.stride);
    }
    return value;
}

void ir_store(struct ir *ir, struct ir_array array, struct ir_value index, struct ir_value value)
{
    assert(array.layout != LAYOUT_BROADCAST);
    LLVMValueRef address = element_address(ir, array, index);
    if (array.layout == LAYOUT_CONTIGUOUS || value.lanes == 0) {
        store_unaligned(ir, value.ref, address);
        return;
    }
    for (int lane = 0; lane < value.lanes; lane++) {
        store_unaligned(ir,
                        LLVMBuildExtractElement(ir->builder, value.ref, lane_number(ir, lane), ""),
                        address);
        address = ir_offset(ir, address, array.stride);
    }
}

static void attach(struct ir *ir, LLVMValueRef instruction, const char *kind,
                   LLVMMetadataRef *items, size_t n_items)
{
    LLVMSetMetadata(
        instruction, LLVMGetMDKindIDInContext(ir->context, kind, (unsigned)strlen(kind)),
        LLVMMetadataAsValue(ir->context, LLVMMDNodeInContext2(ir->context, items, n_items)));
}

int ir_stream_bytes(const struct ir *ir, struct ir_value value)
{
    return (int)min_i64((int64_t)value.lanes * dtype_size(value.dtype), isas[ir->isa].vector_bytes);
}

void ir_stream(struct ir *ir, struct ir_array array, struct ir_value index, struct ir_value value)
{
    LLVMValueRef store = LLVMBuildStore(ir->builder, value.ref, element_address(ir, array, index));
    LLVMSetAlignment(store, (unsigned)ir_stream_bytes(ir, value));
    attach(ir, store, "nontemporal", (LLVMMetadataRef[]){ LLVMValueAsMetadata(lane_number(ir, 1)) },
           1);
}

struct ir_value ir_address(struct ir *ir, struct ir_array array, struct ir_value index)
{
    LLVMValueRef address = LLVMBuildPtrToInt(ir->builder, element_address(ir, array, index),
                                             ir_type(ir, DTYPE_INT64, 0), "");
    return (struct ir_value){ address, DTYPE_INT64, 0 };
}

/* Gather instructions are slow on many CPUs, and LLVM's stand-in takes 1.4 times as long as this on
 * Zen 3: it computes the addresses in vectors, and moves each out whole. Here indices come out two
 * at a time. */
struct ir_value ir_gather(struct ir *ir, struct ir_array array, struct ir_value indices)
{
    struct ir_value result = { LLVMGetPoison(ir_type(ir, array.dtype, indices.lanes)), array.dtype,
                               indices.lanes };
    struct ir_value pairs = indices.lanes > 1
                                ? ir_reinterpret(ir, indices, DTYPE_UINT64, indices.lanes / 2)
                                : ir_resize(ir, indices, DTYPE_UINT64);
    for (int lane = 0; lane < indices.lanes; lane++) {
        struct ir_value pair = ir_lane(ir, pairs, ir_index(ir, lane / 2));
        struct ir_value index =
            lane % 2 ? ir_with(ir, LLVMLShr, pair, 32) : ir_with(ir, LLVMAnd, pair, UINT32_MAX);
        result.ref = LLVMBuildInsertElement(
            ir->builder, result.ref, ir_load(ir, array, index, 0).ref, lane_number(ir, lane), "");
    }
    return result;
}

void ir_prefetch(struct ir *ir, struct ir_array array, struct ir_value index)
{
    LLVMValueRef address = element_address(ir, array, index);
    LLVMTypeRef type = LLVMTypeOf(address);
    /* To read, into every level, as data. */
    LLVMValueRef args[] = { address, lane_number(ir, 0), lane_number(ir, 3), lane_number(ir, 1) };
    ir_intrinsic(ir, "llvm.prefetch", &type, 1, args, 4);
}

/* Only a slot in the entry block is promoted to a register, or has a fixed place on the stack. */
static LLVMValueRef new_slot(struct ir *ir, const char *name, struct ir_value model)
{
    LLVMBasicBlockRef current = LLVMGetInsertBlock(ir->builder);
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(ir->function);
    LLVMPositionBuilder(ir->builder, entry, LLVMGetFirstInstruction(entry));
    LLVMValueRef slot = LLVMBuildAlloca(ir->builder, LLVMTypeOf(model.ref), name);
    LLVMPositionBuilderAtEnd(ir->builder, current);
    return slot;
}

struct ir_array ir_spill(struct ir *ir, struct ir_value value)
{
    LLVMValueRef slot = new_slot(ir, "spilled", value);
    LLVMSetAlignment(slot, (unsigned)isas[ir->isa].vector_bytes);
    store_unaligned(ir, value.ref, slot);
    return (struct ir_array){ slot, value.dtype };
}

struct ir_variable ir_variable(struct ir *ir, const char *name, struct ir_value initial)
{
    struct ir_variable variable = { new_slot(ir, name, initial), initial };
    ir_set(ir, variable, initial);
    return variable;
}

struct ir_value ir_get(struct ir *ir, struct ir_variable variable)
{
    struct ir_value value = variable.model;
    value.ref = LLVMBuildLoad2(ir->builder, LLVMTypeOf(value.ref), variable.slot, "");
    return value;
}

void ir_set(struct ir *ir, struct ir_variable variable, struct ir_value value)
{
    LLVMBuildStore(ir->builder, value.ref, variable.slot);
}

struct ir_branch ir_if(struct ir *ir, struct ir_value condition)
{
    LLVMBasicBlockRef then = new_label(ir, "then");
    struct ir_branch branch = { new_label(ir, "else"), new_label(ir, "end_if") };
    LLVMBuildCondBr(ir->builder, condition.ref, then, branch.otherwise);
    continue_in(ir, then);
    return branch;
}

struct ir_branch ir_if_seldom(struct ir *ir, struct ir_value condition)
{
    static const char kind[] = "branch_weights";
    LLVMBasicBlockRef before = LLVMGetInsertBlock(ir->builder);
    struct ir_branch branch = ir_if(ir, condition);
    LLVMMetadataRef weights[] = { LLVMMDStringInContext2(ir->context, kind, sizeof kind - 1),
                                  LLVMValueAsMetadata(lane_number(ir, 1)),
                                  LLVMValueAsMetadata(lane_number(ir, 15)) };
    attach(ir, LLVMGetBasicBlockTerminator(before), "prof", weights, COUNT_OF(weights));
    return branch;
}

void ir_else(struct ir *ir, struct ir_branch *branch)
{
    LLVMBuildBr(ir->builder, branch->done);
    continue_in(ir, branch->otherwise);
    branch->otherwise = NULL;
}

void ir_end_if(struct ir *ir, struct ir_branch *branch)
{
    if (branch->otherwise)
        ir_else(ir, branch);
    LLVMBuildBr(ir->builder, branch->done);
    continue_in(ir, branch->done);
}

struct ir_loop ir_loop(struct ir *ir, const char *name)
{
    struct ir_loop loop = { .head = new_label(ir, name), .done = new_label(ir, "end_loop") };
    LLVMBuildBr(ir->builder, loop.head);
    continue_in(ir, loop.head);
    return loop;
}

void ir_while(struct ir *ir, struct ir_loop *loop, struct ir_value condition)
{
    LLVMBasicBlockRef body = new_label(ir, "body");
    LLVMBuildCondBr(ir->builder, condition.ref, body, loop->done);
    continue_in(ir, body);
}

void ir_end_loop(struct ir *ir, struct ir_loop *loop)
{
    LLVMBuildBr(ir->builder, loop->head);
    continue_in(ir, loop->done);
}

/* Tested once on entry and then at the bottom, since no pass runs that would rotate it. */
struct ir_loop ir_for(struct ir *ir, const char *name, struct ir_value begin, struct ir_value end,
                      int step)
{
    struct ir_loop loop = {
        .head = new_label(ir, name), .done = new_label(ir, "end_for"), .end = end, .step = step
    };
    LLVMBasicBlockRef before = LLVMGetInsertBlock(ir->builder);
    LLVMBuildCondBr(ir->builder, ir_compare(ir, REL_LT, begin, end).ref, loop.head, loop.done);
    continue_in(ir, loop.head);
    loop.index = begin;
    loop.index.ref = LLVMBuildPhi(ir->builder, LLVMTypeOf(begin.ref), "i");
    LLVMAddIncoming(loop.index.ref, &begin.ref, &before, 1);
    return loop;
}

void ir_end_for(struct ir *ir, struct ir_loop *loop)
{
    struct ir_value next = loop->index;
    next.ref = LLVMBuildNSWAdd(ir->builder, next.ref, ir_index(ir, loop->step).ref, "");
    LLVMBasicBlockRef last = LLVMGetInsertBlock(ir->builder);
    LLVMAddIncoming(loop->index.ref, &next.ref, &last, 1);
    LLVMBuildCondBr(ir->builder, ir_compare(ir, REL_LT, next, loop->end).ref, loop->head,
                    loop->done);
    continue_in(ir, loop->done);
}
