/* Planning CompareScalar's repeat forms, from their attributes. */
#include "ops/plan/lower.h"

#include <inttypes.h>

enum {
    MASK,
    MASK_LOW,
    MASK_HIGH,
    REPEAT_TIMES,
    DST_BLK_STRIDE,
    SRC_BLK_STRIDE,
    DST_REP_STRIDE,
    SRC_REP_STRIDE,
    N_SETTINGS
};

static const struct {
    const char *name;
    uint64_t fallback;
    uint64_t max;
} settings[N_SETTINGS] = {
    [MASK] = { "mask", 0, UINT64_MAX },
    [MASK_LOW] = { "mask_low", 0, UINT64_MAX },
    [MASK_HIGH] = { "mask_high", 0, UINT64_MAX },
    [REPEAT_TIMES] = { "repeat_times", 0, MAX_REPEATS },
    [DST_BLK_STRIDE] = { "dst_blk_stride", 1, UINT32_MAX },
    [SRC_BLK_STRIDE] = { "src_blk_stride", 1, UINT32_MAX },
    [DST_REP_STRIDE] = { "dst_rep_stride", REPEAT_BLOCKS, UINT32_MAX },
    [SRC_REP_STRIDE] = { "src_rep_stride", REPEAT_BLOCKS, UINT32_MAX },
};

struct form {
    unsigned given; /* a bit for each setting */
    uint64_t values[N_SETTINGS];
};

static bool read_form(const struct request *request, struct form *form, struct error *err)
{
    form->given = 0;
    for (int k = 0; k < N_SETTINGS; k++)
        form->values[k] = settings[k].fallback;
    for (int i = 0; i < request->record->n_attrs; i++) {
        const struct attr_value *attr = &request->attrs[i];
        for (int k = 0; k < N_SETTINGS && attr->kind == VALUE_SCALAR; k++) {
            if (strcmp(request->record->attrs[i].name, settings[k].name) != 0)
                continue;
            const struct scalar *value = &attr->scalar;
            if (value->kind != KIND_INTEGER || value->integer < 0 ||
                value->integer > settings[k].max)
                return fail(err, ERR_ARGUMENT, "%s must be from 0 to %" PRIu64 ", not %s",
                            settings[k].name, settings[k].max, scalar_text(*value).chars);
            form->given |= 1U << k;
            form->values[k] = (uint64_t)value->integer;
            break;
        }
    }
    return true;
}

static bool check_form(const struct form *form, bool has_count, struct error *err)
{
    const char *first = settings[__builtin_ctz(form->given)].name;
    bool is_contiguous = form->given & 1U << MASK;
    bool is_bitwise = form->given & (1U << MASK_LOW | 1U << MASK_HIGH);
    if (has_count)
        return fail(err, ERR_ARGUMENT, "give count or %s, not both: they are of different forms",
                    first);
    if (is_contiguous && is_bitwise)
        return fail(err, ERR_ARGUMENT, "give mask, or mask_low and mask_high, not both");
    if (!is_contiguous && !is_bitwise)
        return fail(err, ERR_ARGUMENT, "%s needs mask, or mask_low and mask_high", first);
    return form->given & 1U << REPEAT_TIMES ||
           fail(err, ERR_ARGUMENT, "%s needs repeat_times", first);
}

/* One past the last lane below `end` that takes part, or 0 if none does. */
static int lanes_used(const struct repeats *repeats, int end)
{
    for (int word = (end - 1) / 64; word >= 0; word--) {
        uint64_t bits = repeats->mask[word] & UINT64_MAX >> max_i64(64 * (word + 1) - end, 0);
        if (bits)
            return 64 * (word + 1) - __builtin_clzll(bits);
    }
    return 0;
}

static bool read_mask(const struct form *form, enum dtype dtype, struct repeats *repeats,
                      struct error *err)
{
    repeats->mask[0] = form->values[MASK_LOW];
    repeats->mask[1] = form->values[MASK_HIGH];
    if (form->given & 1U << MASK) {
        uint64_t n = form->values[MASK];
        if (n < 1 || n > (uint64_t)repeats->n_lanes)
            return fail(err, ERR_ARGUMENT, "mask must be from 1 to %d for %s, not %" PRIu64,
                        repeats->n_lanes, dtypes[dtype].name, n);
        repeats->mask[0] = n < 64 ? UINT64_MAX >> (64 - n) : UINT64_MAX;
        repeats->mask[1] = n > 64 ? UINT64_MAX >> (128 - n) : 0;
    }
    repeats->n_used = lanes_used(repeats, 128);
    if (repeats->n_used == 0)
        return fail(err, ERR_ARGUMENT, "the bitwise mask has no lane");
    return repeats->n_used <= repeats->n_lanes ||
           fail(err, ERR_ARGUMENT, "the bitwise mask has lane %d, but a repeat of %s has %d lanes",
                repeats->n_used - 1, dtypes[dtype].name, repeats->n_lanes);
}

/* No repeat starts later than the last. Within it, blocks may lie on top of each other. */
static bool check_reach(const struct repeats *repeats, int64_t n_elems, struct error *err)
{
    int per_block = repeats->n_lanes / REPEAT_BLOCKS, last = repeats->n_repeats - 1;
    for (int end = repeats->n_used; end > 0;) {
        int lane = end - 1, block = lane / per_block;
        int64_t index =
            last * repeats->repeat_stride + block * repeats->block_stride + lane % per_block;
        if (index >= n_elems)
            return fail(err, ERR_SHAPE,
                        "lane %d of repeat %d reads element %" PRId64 ", but src has %" PRId64,
                        lane, last, index, n_elems);
        end = block ? lanes_used(repeats, block * per_block) : 0;
    }
    return true;
}

NOT_INLINED bool plan_repeats(struct builder *b, const struct view *source, bool has_count,
                              struct error *err)
{
    struct form form;
    if (!read_form(b->request, &form, err))
        return false;
    if (!form.given)
        return true;
    if (!check_form(&form, has_count, err))
        return false;
    int size = dtype_size(source->dtype);
    if (size == 1)
        return fail(err, ERR_DTYPE,
                    "a repeat of %s would have 256 lanes, and a mask has 128 bits; use count",
                    dtypes[source->dtype].name);

    struct repeats *repeats = &b->plan->launch.repeats;
    repeats->n_repeats = (int)form.values[REPEAT_TIMES];
    repeats->n_lanes = REPEAT_BYTES / size;
    repeats->block_stride = (int64_t)form.values[SRC_BLK_STRIDE] * (BLOCK_BYTES / size);
    repeats->repeat_stride = (int64_t)form.values[SRC_REP_STRIDE] * (BLOCK_BYTES / size);
    b->n_wanted = repeats->n_repeats * repeats->n_lanes;
    return read_mask(&form, source->dtype, repeats, err) &&
           (repeats->n_repeats == 0 || check_reach(repeats, source->n_elems, err));
}

/* The axes are lanes, blocks and repeats, over the source's elements in row-major order. */
NOT_INLINED void lay_out_repeats(struct plan *plan)
{
    struct launch *launch = &plan->launch;
    const struct repeats *repeats = &launch->repeats;
    int64_t size = dtype_size(launch->operands[1].dtype), per_block = BLOCK_BYTES / size;
    const int64_t extents[] = { per_block, REPEAT_BLOCKS, repeats->n_repeats };
    const int64_t bits[] = { 1, per_block, repeats->n_lanes };
    const int64_t bytes[] = { size, repeats->block_stride * size, repeats->repeat_stride * size };
    launch->rank = COUNT_OF(extents);
    memcpy(launch->extents, extents, sizeof extents);
    memcpy(launch->operands[0].strides, bits, sizeof bits);
    memcpy(launch->operands[1].strides, bytes, sizeof bytes);
    plan->key.has_rows = 1;
}
