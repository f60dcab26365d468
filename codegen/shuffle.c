#include "codegen/shuffle.h"

#include "base/cleanup.h"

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

enum direction { EXPAND, COMPRESS };

/* For each mask, the unit that each unit of the result comes from, or KEEP. */
static struct ir_array index_table(struct ir *ir, enum direction direction, int lanes, int n_units)
{
    uint8_t table[MAX_ENTRY_BYTES << MAX_TABLE_LANES];
    memset(table, KEEP, sizeof table);
    for (int mask = 0; mask < 1 << lanes; mask++) {
        uint8_t *entry = table + mask * n_units;
        for (int unit = 0, next = 0; unit < n_units; unit++) {
            if (mask >> (unit * lanes / n_units) & 1) {
                entry[direction == EXPAND ? unit : next] = direction == EXPAND ? next : unit;
                next++;
            }
        }
    }
    return ir_table(ir, "indices", table, (size_t)n_units << lanes);
}

static struct ir_value table_indices(struct ir *ir, enum direction direction, struct ir_value bits,
                                     struct ir_value model)
{
    enum dtype unit =
        choose(ir->isa, dtype_size(model.dtype)) == WORD_TABLE ? DTYPE_INT32 : DTYPE_INT8;
    int n_units = model.lanes * dtype_size(model.dtype) / dtype_size(unit);
    struct ir_value entry =
        ir_with(ir, LLVMMul, ir_with(ir, LLVMAnd, bits, (1 << model.lanes) - 1), n_units);
    return ir_resize(
        ir, ir_load(ir, index_table(ir, direction, model.lanes, n_units), entry, n_units), unit);
}

/* The result has the units of `indices`. */
static struct ir_value permute(struct ir *ir, struct ir_value value, struct ir_value indices)
{
    bool is_bytes = indices.dtype == DTYPE_INT8;
    int lanes = is_bytes ? 16 : 8;
    struct ir_value result =
        ir_slice(ir, ir_reinterpret(ir, value, indices.dtype, indices.lanes), 0, lanes);
    LLVMValueRef args[] = { result.ref, ir_slice(ir, indices, 0, lanes).ref };
    result.ref = ir_intrinsic(ir, is_bytes ? "llvm.x86.ssse3.pshuf.b.128" : "llvm.x86.avx2.permd",
                              NULL, 0, args, 2);
    return ir_slice(ir, result, 0, indices.lanes);
}

static struct ir_value native(struct ir *ir, const char *intrinsic, struct ir_value bits,
                              struct ir_value moved, struct ir_value kept)
{
    LLVMTypeRef type = LLVMTypeOf(kept.ref);
    LLVMValueRef args[] = { moved.ref, kept.ref, ir_bits_to_mask(ir, bits, kept.lanes).ref };
    kept.ref = ir_intrinsic(ir, intrinsic, &type, 1, args, 3);
    return kept;
}

struct ir_value shuffle_expand(struct ir *ir, struct ir_value bits, struct ir_value dense,
                               struct ir_value kept)
{
    if (choose(ir->isa, dtype_size(kept.dtype)) == NATIVE)
        return native(ir, "llvm.x86.avx512.mask.expand", bits, dense, kept);
    struct ir_value indices = table_indices(ir, EXPAND, bits, kept);
    /* KEEP is a sign bit, which is all that a blend looks at. */
    struct ir_value blended = ir_select(ir, ir_compare_with(ir, REL_LT, indices, 0),
                                        ir_reinterpret(ir, kept, indices.dtype, indices.lanes),
                                        permute(ir, dense, indices));
    return ir_reinterpret(ir, blended, kept.dtype, kept.lanes);
}

/* In a register: compressing straight to memory is microcoded on Zen 4. */
struct ir_value shuffle_compress(struct ir *ir, struct ir_value bits, struct ir_value value)
{
    if (choose(ir->isa, dtype_size(value.dtype)) == NATIVE)
        return native(ir, "llvm.x86.avx512.mask.compress", bits, value, value);
    return ir_reinterpret(ir, permute(ir, value, table_indices(ir, COMPRESS, bits, value)),
                          value.dtype, value.lanes);
}

bool shuffle_can_look_up(enum isa isa)
{
    return isa >= ISA_SSE4;
}

/* No block has more lanes than a register has bytes. Each 16 of them look in their own copy. */
struct ir_value shuffle_look_up(struct ir *ir, struct ir_value table, struct ir_value indices)
{
    while (table.lanes < indices.lanes)
        table = ir_join(ir, table, table);
    const char *intrinsic = table.lanes == 16   ? "llvm.x86.ssse3.pshuf.b.128"
                            : table.lanes == 32 ? "llvm.x86.avx2.pshuf.b"
                                                : "llvm.x86.avx512.pshuf.b.512";
    LLVMValueRef args[] = { table.ref, ir_slice(ir, indices, 0, table.lanes).ref };
    table.ref = ir_intrinsic(ir, intrinsic, NULL, 0, args, 2);
    return ir_slice(ir, table, 0, indices.lanes);
}
