#include "codegen/shuffle.h"

enum strategy {
    NO_SHUFFLE,
    BYTE_TABLE, /* pshufb, its indices looked up by the mask */
    WORD_TABLE, /* vpermd, likewise */
    NATIVE,     /* vpexpand */
};

/* A table has an entry for each mask: at most 256, of at most 16 bytes. */
enum { MAX_TABLE_LANES = 8, MAX_ENTRY_BYTES = 16, KEEP = 0x80 };

static enum strategy choose(enum isa isa, int size)
{
    if (isa >= (size >= 4 ? ISA_AVX512 : ISA_AVX512_VBMI2))
        return NATIVE;
    if (isa >= ISA_AVX2 && size >= 4)
        return WORD_TABLE;
    return isa >= ISA_SSE4 ? BYTE_TABLE : NO_SHUFFLE;
}

int shuffle_lanes(enum isa isa, enum dtype dtype)
{
    static const int register_bytes[] = { [BYTE_TABLE] = 16, [WORD_TABLE] = 32, [NATIVE] = 64 };
    enum strategy strategy = choose(isa, dtype_size(dtype));
    int lanes = register_bytes[strategy] / dtype_size(dtype);
    return strategy == NATIVE ? lanes : (int)min_i64(lanes, MAX_TABLE_LANES);
}

/* For each mask, the unit of `dense` that each unit of the result comes from, or KEEP. */
static struct ir_array expand_table(struct ir *ir, int lanes, int n_units)
{
    uint8_t table[MAX_ENTRY_BYTES << MAX_TABLE_LANES];
    size_t size = 0;
    for (int mask = 0; mask < 1 << lanes; mask++) {
        int next = 0;
        for (int unit = 0; unit < n_units; unit++)
            table[size++] = mask >> (unit * lanes / n_units) & 1 ? next++ : KEEP;
    }
    return ir_table(ir, "expand", table, size);
}

static struct ir_value permute(struct ir *ir, struct ir_value units, struct ir_value indices)
{
    bool is_bytes = units.dtype == DTYPE_INT8;
    int lanes = is_bytes ? 16 : 8;
    struct ir_value result = ir_first_lanes(ir, units, lanes);
    LLVMValueRef args[] = { result.ref, ir_first_lanes(ir, indices, lanes).ref };
    result.ref = ir_intrinsic(ir, is_bytes ? "llvm.x86.ssse3.pshuf.b.128" : "llvm.x86.avx2.permd",
                              NULL, 0, args, 2);
    return ir_first_lanes(ir, result, units.lanes);
}

struct ir_value shuffle_expand(struct ir *ir, struct ir_value bits, struct ir_value dense,
                               struct ir_value kept)
{
    enum strategy strategy = choose(ir->isa, dtype_size(kept.dtype));
    if (strategy == NATIVE) {
        LLVMTypeRef type = LLVMTypeOf(kept.ref);
        LLVMValueRef args[] = { dense.ref, kept.ref, ir_bits_to_mask(ir, bits, kept.lanes).ref };
        kept.ref = ir_intrinsic(ir, "llvm.x86.avx512.mask.expand", &type, 1, args, 3);
        return kept;
    }

    enum dtype unit = strategy == WORD_TABLE ? DTYPE_INT32 : DTYPE_INT8;
    int n_units = kept.lanes * dtype_size(kept.dtype) / dtype_size(unit);
    struct ir_value entry =
        ir_with(ir, LLVMMul, ir_with(ir, LLVMAnd, bits, (1 << kept.lanes) - 1), n_units);
    struct ir_value indices =
        ir_resize(ir, ir_load(ir, expand_table(ir, kept.lanes, n_units), entry, n_units), unit);
    /* KEEP is a sign bit, which is all that a blend looks at. */
    struct ir_value blended = ir_select(
        ir, ir_compare_with(ir, REL_LT, indices, 0), ir_reinterpret(ir, kept, unit, n_units),
        permute(ir, ir_reinterpret(ir, dense, unit, n_units), indices));
    return ir_reinterpret(ir, blended, kept.dtype, kept.lanes);
}
