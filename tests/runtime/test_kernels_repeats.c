/* CompareScalar's repeat forms against the reference. Run for each instruction set. */
#include "tests/support/array.h"
#include "tests/support/client.h"
#include "tests/support/reference.h"

struct form {
    int n_contiguous; /* 0 for a bitwise mask */
    uint64_t mask[2];
    int n_repeats;
    int block_stride;
    int repeat_stride;
};

static int lanes_of(opkiln_dtype dtype)
{
    return 256 / (int)opkiln_dtype_size(dtype);
}

static bool takes_part(const struct form *form, int lane)
{
    return form->n_contiguous ? lane < form->n_contiguous : form->mask[lane / 64] >> lane % 64 & 1;
}

static int64_t element_read(const struct form *form, opkiln_dtype dtype, int repeat, int lane)
{
    int per_block = lanes_of(dtype) / 8;
    return (repeat * form->repeat_stride + lane / per_block * form->block_stride) * per_block +
           lane % per_block;
}

static int64_t shortest_source(const struct form *form, opkiln_dtype dtype)
{
    int64_t n = 0;
    for (int i = 0; i < form->n_repeats * lanes_of(dtype); i++) {
        int64_t index = element_read(form, dtype, i / lanes_of(dtype), i % lanes_of(dtype));
        if (takes_part(form, i % lanes_of(dtype)) && index >= n)
            n = index + 1;
    }
    return n;
}

static struct form random_form(opkiln_dtype dtype)
{
    static const int repeats[] = { 1, 2, 3, 7, 33, 255 }, strides[] = { 1, 1, 1, 0, 2, 9 };
    int n_lanes = lanes_of(dtype);
    int end = random_bits() % 3 ? 1 + (int)(random_bits() % n_lanes) : n_lanes;
    struct form form = { .n_contiguous = random_bits() % 2 ? end : 0,
                         .n_repeats = repeats[random_bits() % LENGTH(repeats)],
                         .block_stride = strides[random_bits() % LENGTH(strides)],
                         .repeat_stride = random_bits() % 2 ? 8 : (int)(random_bits() % 19) };
    for (int lane = 0, percent = percents[random_bits() % LENGTH(percents)]; lane < end; lane++)
        if (lane == end - 1 || (int)(random_bits() % 100) < percent)
            form.mask[lane / 64] |= UINT64_C(1) << lane % 64;
    return form;
}

static opkiln_status run_form(const struct form *form, const struct comparison *comparison,
                              const struct array *x, opkiln_value scalar, const opkiln_tensor *out,
                              uint32_t flags)
{
    opkiln_attr attrs[] = {
        { "cmp_mode", opkiln_string(comparison->mode) },
        { "repeat_times", opkiln_int(form->n_repeats) },
        { "src_blk_stride", opkiln_int(form->block_stride) },
        { "src_rep_stride", opkiln_int(form->repeat_stride) },
        { "dst_blk_stride", opkiln_int((int)(random_bits() % 4)) },
        { "dst_rep_stride", opkiln_int((int)(random_bits() % 20)) },
        { "mask_low", opkiln_uint(form->mask[0]) },
        { "mask_high", opkiln_uint(form->mask[1]) },
    };
    if (form->n_contiguous)
        attrs[LENGTH(attrs) - 2] = (opkiln_attr){ "mask", opkiln_int(form->n_contiguous) };
    opkiln_request request = REQUEST("CompareScalar", out, value_from(x), scalar);
    request.attrs = attrs;
    request.n_attrs = LENGTH(attrs) - (form->n_contiguous > 0);
    request.flags = flags;
    return opkiln_run(client, &request);
}

/* The output starts as noise, which masked-out lanes and the bytes past the result must keep. */
static void check_form(const struct form *form, const struct array *x, enum arrangement arrangement,
                       uint32_t flags)
{
    const opkiln_value *scalars;
    int n_scalars = edge_scalars(&scalars), n_lanes = lanes_of(x->tensor.dtype);
    opkiln_value scalar = scalars[random_bits() % n_scalars];
    const struct comparison *comparison = &comparisons[random_bits() % N_COMPARISONS];
    int64_t n_bytes = form->n_repeats * n_lanes / 8;
    CHECKED struct array *out =
        array_new(OPKILN_INT8, DIMS(n_bytes + (int)(random_bits() % 2)), arrangement);
    for (int64_t i = 0; i < n_bytes; i++) {
        uint64_t byte = array_at(out, out->dims, i);
        for (int bit = 0; bit < 8; bit++) {
            int repeat = (8 * i + bit) / n_lanes, lane = (8 * i + bit) % n_lanes;
            if (!takes_part(form, lane))
                continue;
            uint64_t element =
                array_at(x, x->dims, element_read(form, x->tensor.dtype, repeat, lane));
            byte &= ~(1U << bit);
            byte |= compare_with_scalar(comparison, OPKILN_RULES_NUMPY, x->tensor.dtype, element,
                                        scalar)
                    << bit;
        }
        array_expect(out, i, byte);
    }
    CHECK_OK(run_form(form, comparison, x, scalar, &out->tensor, flags));
}

/* The source ends with the last lane that takes part, so a read of any other can hit a guard page.
 */
static void every_dtype_mask_and_stride(void)
{
    FOR_EACH_DTYPE (dtype) {
        for (int i = 0; i < 60 && lanes_of(dtype) <= 128; i++) {
            describe_case("%s, case %d", opkiln_dtype_name(dtype), i);
            struct form form = random_form(dtype);
            CHECKED struct array *x =
                array_new(dtype, DIMS(shortest_source(&form, dtype)), i % 2 ? DENSE : UNALIGNED);
            check_form(&form, x, DENSE, 0);
        }
    }
}

static void every_layout_local_and_served(void)
{
    for (int i = 0; i < 2 * N_ARRANGEMENTS * N_ARRANGEMENTS; i++) {
        describe_case("case %d", i);
        opkiln_dtype dtype = widths[1 + random_bits() % 3];
        struct form form = random_form(dtype);
        CHECKED struct array *x =
            array_new(dtype, DIMS(shortest_source(&form, dtype) / 5 + 1, 5), i % N_ARRANGEMENTS);
        check_form(&form, x, i / N_ARRANGEMENTS % N_ARRANGEMENTS,
                   i < N_ARRANGEMENTS * N_ARRANGEMENTS ? 0 : OPKILN_SERVED);
    }
}

static void a_source_one_short_is_refused(void)
{
    for (int i = 0; i < 90; i++) {
        describe_case("case %d", i);
        opkiln_dtype dtype = widths[1 + i % 3];
        struct form form = random_form(dtype);
        CHECKED struct array *x = array_new(dtype, DIMS(shortest_source(&form, dtype) - 1), DENSE);
        CHECKED struct array *out = array_new(OPKILN_UINT8, DIMS(255 * 16), DENSE);
        CHECK_REFUSED(run_form(&form, comparisons, x, opkiln_int(0), &out->tensor, 0),
                      OPKILN_INVALID_SHAPE, "reads element");
    }
}

int main(int argc, char **argv)
{
    static const struct test tests[] = { TEST(every_dtype_mask_and_stride),
                                         TEST(every_layout_local_and_served),
                                         TEST(a_source_one_short_is_refused) };
    return run_client_tests(tests, LENGTH(tests), argc, argv);
}
