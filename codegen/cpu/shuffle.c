#include "codegen/cpu/shuffle.h"

#include "base/cleanup.h"
#include "codegen/cpu/bits.h"

enum strategy {
    SHIFTS, /* whole-register shifts by 1, 2 and 4 lanes, each taken by the lanes a table says */
    BYTE_TABLE, /* pshufb or tbl, its indices looked up by the mask */
    WORD_TABLE, /* vpermd, likewise */
    NATIVE,     /* vpexpand */
};

/* A table has an entry for each mask: at most 256, of at most 16 bytes. */
enum { MAX_TABLE_LANES = 8, MAX_ENTRY_BYTES = 16, KEEP = 0x80 };

static enum strategy choose(enum isa isa, int size)
{
    if (isa_includes(isa, size >= 4 ? ISA_AVX512 : ISA_AVX512_VBMI2))
        return NATIVE;
    if (isa_includes(isa, ISA_AVX2) && size >= 4)
        return WORD_TABLE;
    return isa == ISA_SSE2 ? SHIFTS : BYTE_TABLE;
}

int shuffle_lanes(enum isa isa, enum dtype dtype)
{
    static const int register_bytes[] = {
        [SHIFTS] = 16, [BYTE_TABLE] = 16, [WORD_TABLE] = 32, [NATIVE] = 64
    };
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

/* A compress moves each true lane down by the number of gaps before it, a bit of that number at
 * a time from the lowest, and then no two lanes ever meet. An expand retraces those moves. For each
 * mask and byte, this has the bit of each shift that it takes, and KEEP if its lane is false. */
static struct ir_array shift_table(struct ir *ir, enum direction direction, int lanes, int n_bytes)
{
    uint8_t table[MAX_ENTRY_BYTES << MAX_TABLE_LANES] = { 0 };
    int size = n_bytes / lanes;
    for (int mask = 0; mask < 1 << lanes; mask++) {
        uint8_t *entry = table + mask * n_bytes;
        for (int byte = 0; byte < n_bytes; byte++) {
            int lane = byte / size, gaps = __builtin_popcount(~mask & ((1 << lane) - 1));
            if (!(mask >> lane & 1)) {
                entry[byte] |= KEEP;
                continue;
            }
            for (int shift = 1, at = byte; shift < lanes; at -= (gaps & shift) * size, shift *= 2)
                entry[direction == EXPAND ? at : at - (gaps & shift) * size] |= gaps & shift;
        }
    }
    return ir_table(ir, "shifts", table, (size_t)n_bytes << lanes);
}

/* The mask's entry in the strategy's table. */
static struct ir_value table_entry(struct ir *ir, enum direction direction, struct ir_value bits,
                                   struct ir_value model)
{
    enum strategy strategy = choose(ir->isa, dtype_size(model.dtype));
    enum dtype unit = strategy == WORD_TABLE ? DTYPE_INT32 : DTYPE_INT8;
    int n_units = model.lanes * dtype_size(model.dtype) / dtype_size(unit);
    struct ir_value entry =
        ir_with(ir, LLVMMul, ir_with(ir, LLVMAnd, bits, (1 << model.lanes) - 1), n_units);
    struct ir_array table =
        (strategy == SHIFTS ? shift_table : index_table)(ir, direction, model.lanes, n_units);
    return ir_resize(ir, ir_load(ir, table, entry, n_units), unit);
}

/* The result is bytes. */
static struct ir_value shift_lanes(struct ir *ir, enum direction direction, struct ir_value value,
                                   struct ir_value shifts)
{
    int size = dtype_size(value.dtype);
    struct ir_value bytes = ir_reinterpret(ir, value, DTYPE_INT8, shifts.lanes);
    for (int step = 1; step < value.lanes; step *= 2) {
        int shift = direction == COMPRESS ? step : value.lanes / 2 / step;
        struct ir_value takes =
            ir_compare_with(ir, REL_EQ, ir_with(ir, LLVMAnd, shifts, shift), shift);
        int first = (direction == COMPRESS ? shift : -shift) * size;
        bytes = ir_choose(ir, takes, ir_slice(ir, bytes, first, bytes.lanes), bytes);
    }
    return bytes;
}

/* One of NEON's tbl and tbx, whose last argument is 8 or 16 indices. */
static struct ir_value neon_table(struct ir *ir, const char *intrinsic, LLVMValueRef *args,
                                  int n_args, struct ir_value indices)
{
    LLVMTypeRef type = LLVMTypeOf(indices.ref);
    indices.ref = ir_intrinsic(ir, intrinsic, &type, 1, args, n_args);
    return indices;
}

static struct ir_value as_register(struct ir *ir, struct ir_value value)
{
    int n_bytes = value.lanes * dtype_size(value.dtype);
    return ir_slice(ir, ir_reinterpret(ir, value, DTYPE_INT8, n_bytes), 0, 16);
}

/* By an entry of a table, whose units the result has. */
static struct ir_value permute(struct ir *ir, enum direction direction, struct ir_value value,
                               struct ir_value indices)
{
    if (choose(ir->isa, dtype_size(value.dtype)) == SHIFTS)
        return shift_lanes(ir, direction, value, indices);
    if (ir->isa == ISA_NEON)
        return neon_table(ir, "llvm.aarch64.neon.tbl1",
                          (LLVMValueRef[]){ as_register(ir, value).ref, indices.ref }, 2, indices);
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
    int lanes = (int)max_i64(kept.lanes, 16 / dtype_size(kept.dtype)); /* the least register */
    struct ir_value result = ir_slice(ir, kept, 0, lanes);
    LLVMTypeRef type = LLVMTypeOf(result.ref);
    LLVMValueRef args[] = { ir_slice(ir, moved, 0, lanes).ref, result.ref,
                            bits_to_mask(ir, bits, lanes).ref };
    result.ref = ir_intrinsic(ir, intrinsic, &type, 1, args, 3);
    return ir_slice(ir, result, 0, kept.lanes);
}

/* Each 16 indices look in their own 16 bytes of the table, which is repeated if it is short. */
static struct ir_value x86_look_up(struct ir *ir, struct ir_value table, struct ir_value indices)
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

bool shuffle_can_sum(enum isa isa, enum dtype dtype)
{
    return dtype_size(dtype) == 1 && choose(isa, 1) == BYTE_TABLE && isa_includes(isa, ISA_AVX2);
}

/* No table is large enough for 16 lanes. But each takes the byte whose index is its own, less the
 * gaps before it, and four shifts sum those. pshufb keeps to its half, so each has its own load. */
static struct ir_value expand_by_sums(struct ir *ir, struct ir_value bits, struct ir_array sequence,
                                      struct ir_value first, struct ir_value kept)
{
    enum { HALF = SUMMED_LANES / 2 };
    struct ir_value is_gap = ir_not(ir, bits_to_mask(ir, bits, SUMMED_LANES));
    struct ir_value zeros = ir_constant(ir, kept.dtype, SUMMED_LANES, 0);
    struct ir_value sums = ir_choose(ir, is_gap, ir_not(ir, zeros), zeros);
    for (int shift = 1; shift < HALF; shift *= 2) {
        int picks[SUMMED_LANES];
        for (int i = 0; i < SUMMED_LANES; i++)
            picks[i] = i % HALF < shift ? SUMMED_LANES + i : i - shift;
        sums = ir_binary(ir, LLVMAdd, sums,
                         ir_pick(ir, ir_join(ir, sums, zeros), picks, SUMMED_LANES));
    }
    uint8_t own[SUMMED_LANES];
    for (int i = 0; i < SUMMED_LANES; i++)
        own[i] = i % HALF;
    struct ir_value indices = ir_binary(ir, LLVMAdd, sums, ir_bytes(ir, own, SUMMED_LANES));
    struct ir_value second = ir_binary(ir, LLVMAdd, first, shuffle_count(ir, bits, HALF));
    struct ir_value halves =
        ir_join(ir, ir_load(ir, sequence, first, HALF), ir_load(ir, sequence, second, HALF));
    return ir_choose(ir, is_gap, kept, x86_look_up(ir, halves, indices));
}

struct ir_value shuffle_expand(struct ir *ir, struct ir_value bits, struct ir_array sequence,
                               struct ir_value first, struct ir_value kept)
{
    if (kept.lanes > shuffle_lanes(ir->isa, kept.dtype))
        return expand_by_sums(ir, bits, sequence, first, kept);
    struct ir_value dense = ir_load(ir, sequence, first, kept.lanes);
    if (choose(ir->isa, dtype_size(kept.dtype)) == NATIVE)
        return native(ir, "llvm.x86.avx512.mask.expand", bits, dense, kept);
    struct ir_value indices = table_entry(ir, EXPAND, bits, kept);
    struct ir_value units = ir_reinterpret(ir, kept, indices.dtype, indices.lanes);
    if (ir->isa == ISA_NEON) /* tbx leaves a byte whose index is out of range, as KEEP is */
        units = neon_table(ir, "llvm.aarch64.neon.tbx1",
                           (LLVMValueRef[]){ units.ref, as_register(ir, dense).ref, indices.ref },
                           3, indices);
    else /* KEEP is a sign bit, which is all that a blend looks at */
        units = ir_choose(ir, ir_compare_with(ir, REL_LT, indices, 0), units,
                          permute(ir, EXPAND, dense, indices));
    return ir_reinterpret(ir, units, kept.dtype, kept.lanes);
}

/* In a register: compressing straight to memory is microcoded on Zen 4. */
struct ir_value shuffle_compress(struct ir *ir, struct ir_value bits, struct ir_value value)
{
    if (choose(ir->isa, dtype_size(value.dtype)) == NATIVE)
        return native(ir, "llvm.x86.avx512.mask.compress", bits, value, value);
    return ir_reinterpret(ir, permute(ir, COMPRESS, value, table_entry(ir, COMPRESS, bits, value)),
                          value.dtype, value.lanes);
}

/* NEON counts bits only in its vector unit and SSE2 not at all, so they look the count up. */
struct ir_value shuffle_count(struct ir *ir, struct ir_value bits, int lanes)
{
    bits = ir_with(ir, LLVMAnd, bits, (int64_t)(UINT64_MAX >> (64 - lanes)));
    if (isa_includes(ir->isa, ISA_SSE4))
        return ir_count_ones(ir, bits);
    uint8_t counts[1 << MAX_TABLE_LANES];
    for (int mask = 0; mask < COUNT_OF(counts); mask++)
        counts[mask] = (uint8_t)__builtin_popcount(mask);
    struct ir_array table = ir_table(ir, "counts", counts, sizeof counts);
    table.dtype = DTYPE_UINT8;
    return ir_resize(ir, ir_load(ir, table, bits, 0), DTYPE_INT64);
}

bool shuffle_can_look_up(enum isa isa)
{
    return isa != ISA_SSE2;
}

static struct ir_value neon_look_up(struct ir *ir, const struct ir_value halves[2],
                                    struct ir_value indices)
{
    int half = indices.lanes / 2;
    if (indices.lanes > 16)
        return ir_join(ir, neon_look_up(ir, halves, ir_slice(ir, indices, 0, half)),
                       neon_look_up(ir, halves, ir_slice(ir, indices, half, half)));
    struct ir_value all = ir_slice(ir, indices, 0, 16);
    LLVMValueRef args[] = { halves[0].ref, halves[1].ref, all.ref };
    return ir_slice(ir, neon_table(ir, "llvm.aarch64.neon.tbl2", args, 3, all), 0, indices.lanes);
}

struct ir_value shuffle_look_up(struct ir *ir, struct ir_value table, struct ir_value indices)
{
    if (ir->isa != ISA_NEON)
        return x86_look_up(ir, table, indices);
    return neon_table(ir, "llvm.aarch64.neon.tbl1", (LLVMValueRef[]){ table.ref, indices.ref }, 2,
                      indices);
}

/* x86 looks in each half, and for want of a shift of bytes looks the bit up too. */
struct ir_value shuffle_test_bits(struct ir *ir, const struct ir_value halves[2],
                                  struct ir_value numbers)
{
    static const uint8_t powers[16] = { 1, 2, 4, 8, 16, 32, 64, 128 };
    struct ir_value which_byte = ir_with(ir, LLVMLShr, numbers, 3);
    struct ir_value which_bit = ir_with(ir, LLVMAnd, numbers, 7);
    if (ir->isa == ISA_NEON) {
        struct ir_value bit =
            ir_binary(ir, LLVMShl, ir_constant(ir, DTYPE_UINT8, numbers.lanes, 1), which_bit);
        struct ir_value byte = neon_look_up(ir, halves, which_byte);
        return ir_compare_with(ir, REL_LT | REL_GT, ir_binary(ir, LLVMAnd, byte, bit), 0);
    }
    which_byte = ir_with(ir, LLVMAnd, which_byte, 15);
    struct ir_value byte =
        ir_choose(ir, ir_compare_with(ir, REL_LT, numbers, 128),
                  x86_look_up(ir, halves[0], which_byte), x86_look_up(ir, halves[1], which_byte));
    struct ir_value bit = x86_look_up(ir, ir_bytes(ir, powers, 16), which_bit);
    return ir_compare(ir, REL_EQ, ir_binary(ir, LLVMAnd, byte, bit), bit);
}
