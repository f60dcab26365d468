/* Masks as rows of bits, written and read, against the reference. Run for each instruction set. */
#include "tests/support/array.h"
#include "tests/support/client.h"
#include "tests/support/reference.h"

static const opkiln_dtype words[] = { OPKILN_UINT8, OPKILN_INT16, OPKILN_INT32, OPKILN_UINT64 };

/* Rows of words, with `n_spare` more than they need. Each word is expected to hold the mask's bits,
 * and the rest of the row `padding`. */
static struct array *expect_bits(const struct array *mask, opkiln_dtype dtype, int n_spare,
                                 enum arrangement arrangement, bool padding)
{
    struct dims dims = mask->dims;
    int64_t width = 8 * (int64_t)opkiln_dtype_size(dtype), n_cols = dims.extents[dims.rank - 1];
    int64_t n_words = dims.extents[dims.rank - 1] = (n_cols + width - 1) / width + n_spare;
    struct array *bits = array_new(dtype, dims, arrangement);
    for (int64_t i = 0; i < bits->n_elems; i++) {
        uint64_t word = 0;
        for (int64_t bit = 0, col = i % n_words * width; bit < width; bit++, col++)
            if (col < n_cols ? array_at(mask, mask->dims, i / n_words * n_cols + col) != 0
                             : padding)
                word |= UINT64_C(1) << bit;
        array_expect(bits, i, word);
    }
    return bits;
}

/* Such rows as an input. A consumer must not heed the padding, so here it is all ones. */
static struct array *bits_new(const struct array *mask, opkiln_dtype dtype, int n_spare,
                              enum arrangement arrangement)
{
    struct array *bits = expect_bits(mask, dtype, n_spare, arrangement, true);
    memcpy(bits->pages, bits->expected, bits->size);
    return bits;
}

static void pack_and_consume(const struct array *mask, opkiln_dtype word, int n_spare,
                             enum arrangement arrangement, opkiln_dtype dtype)
{
    CHECKED struct array *packed = expect_bits(mask, word, n_spare, arrangement, false);
    run_under(OPKILN_RULES_NUMPY, REQUEST("PackBits", &packed->tensor, value_from(mask)));

    CHECKED struct array *bits = bits_new(mask, word, n_spare, arrangement);
    CHECKED struct array *x = array_new(dtype, mask->dims, DENSE);
    int64_t n_selected = count_selected(mask, mask->dims), count;
    int64_t n_cols = mask->dims.extents[mask->dims.rank - 1];
    /* The fills leave the length to be inferred, which it cannot be from rows of one. */
    const char *fill =
        n_cols == 1 ? "masked_fill(a, ~unpackbits(b, 1), 3)" : "masked_fill(a, ~unpackbits(b), 3)";
    CHECKED struct array *selected = array_new(dtype, DIMS(n_selected), DENSE);
    for (int64_t i = 0, next = 0; i < x->n_elems; i++) {
        if (array_at(mask, x->dims, i))
            array_expect(selected, next++, array_at(x, x->dims, i));
        else
            array_expect(x, i, bits_of(dtype, 3));
    }
    opkiln_request select = EXPRESSION("masked_select(a, unpackbits(b, c))", &selected->tensor,
                                       value_from(x), value_from(bits), opkiln_int(n_cols));
    select.count = &count;
    run_under(OPKILN_RULES_NUMPY, select);
    CHECK(count == n_selected);
    CHECKED struct array *elsewhere = array_new(dtype, mask->dims, DENSE);
    for (int64_t i = 0; i < x->n_elems; i++)
        array_expect(elsewhere, i,
                     array_at(mask, x->dims, i) ? array_at(x, x->dims, i) : bits_of(dtype, 3));
    run_under(OPKILN_RULES_NUMPY,
              EXPRESSION(fill, &elsewhere->tensor, value_from(x), value_from(bits)));
    run_under(OPKILN_RULES_NUMPY, EXPRESSION(fill, &x->tensor, value_from(x), value_from(bits)));
}

static void every_layout_and_word(void)
{
    const struct dims *dims;
    int n_dims = edge_dims(&dims);
    for (int i = 0; i < LENGTH(words) * n_dims * N_ARRANGEMENTS; i++) {
        int shape = i / LENGTH(words) % n_dims, arrangement = i / LENGTH(words) / n_dims;
        describe_case("word %d, shape %d, arrangement %d", i % LENGTH(words), shape, arrangement);
        CHECKED struct array *mask =
            mask_new(OPKILN_BOOL, shape ? dims[shape] : DIMS(9, 1), DENSE, 50);
        pack_and_consume(mask, words[i % LENGTH(words)], i % 3, arrangement,
                         widths[i % LENGTH(widths)]);
    }
}

/* A fill in place visits a sparse word's elements one by one. */
static void every_density(void)
{
    for (int i = 0; i < LENGTH(widths) * LENGTH(percents); i++) {
        describe_case("case %d", i);
        CHECKED struct array *mask =
            mask_new(OPKILN_BOOL, DIMS(3, 715), DENSE, percents[i / LENGTH(widths)]);
        pack_and_consume(mask, OPKILN_INT32, 0, DENSE, widths[i % LENGTH(widths)]);
    }
}

static void bits_that_broadcast(void)
{
    const struct dims whole = DIMS(3, 5, 77),
                      parts[] = { DIMS(77), DIMS(3, 1, 77), DIMS(5, 1), DIMS(1) };
    for (int i = 0; i < 2 * LENGTH(parts); i++) {
        describe_case("case %d", i);
        CHECKED struct array *mask = mask_new(OPKILN_BOOL, parts[i / 2], DENSE, 50);
        CHECKED struct array *bits = bits_new(mask, OPKILN_UINT8, 1, i % 2 ? TRANSPOSED : DENSE);
        CHECKED struct array *x = array_new(OPKILN_INT16, whole, DENSE);
        for (int64_t k = 0; k < x->n_elems; k++)
            if (array_at(mask, whole, k))
                array_expect(x, k, 0);
        run_under(OPKILN_RULES_NUMPY,
                  EXPRESSION("where(unpackbits(b, count=c), 0, a)", &x->tensor, value_from(x),
                             value_from(bits),
                             opkiln_int(mask->dims.extents[mask->dims.rank - 1])));
    }
}

/* Logic on packed bits is done on bits, whatever it meets and whichever sink takes it. */
static void combine(opkiln_dtype dtype, enum arrangement arrangement, int64_t n_cols)
{
#define COMBINED "(unpackbits(b) & (a != 0)) ^ (c | ~unpackbits(b))"
    CHECKED struct array *x = mask_new(dtype, DIMS(3, n_cols), arrangement, 50);
    CHECKED struct array *packed = mask_new(OPKILN_BOOL, x->dims, DENSE, 50);
    CHECKED struct array *plain = mask_new(OPKILN_BOOL, x->dims, DENSE, 50);
    CHECKED struct array *bits = bits_new(packed, OPKILN_UINT8, 0, DENSE);
    CHECKED struct array *mask = array_new(OPKILN_BOOL, x->dims, DENSE);
    CHECKED struct array *chosen = array_new(dtype, x->dims, DENSE);
    for (int64_t i = 0; i < x->n_elems; i++) {
        uint64_t element = array_at(x, x->dims, i);
        bool bit = array_at(packed, x->dims, i), other = array_at(plain, x->dims, i);
        bool is_set = (bit && element != 0) != (other || !bit);
        array_set(mask, i, is_set);
        array_expect(chosen, i, is_set ? element : 3);
    }
    CHECKED struct array *repacked = expect_bits(mask, OPKILN_UINT8, 0, DENSE, false);
    CHECKED struct array *selected = array_new(dtype, DIMS(count_selected(mask, x->dims)), DENSE);
    for (int64_t i = 0, next = 0; i < x->n_elems; i++)
        if (array_at(mask, x->dims, i))
            array_expect(selected, next++, array_at(x, x->dims, i));

    const char *expressions[] = { "where(" COMBINED ", a, 3)", "packbits(" COMBINED ")",
                                  "masked_select(a, " COMBINED ")" };
    struct array *outs[] = { chosen, repacked, selected };
    for (int i = 0; i < LENGTH(outs); i++) {
        int64_t count;
        opkiln_request request = EXPRESSION(expressions[i], &outs[i]->tensor, value_from(x),
                                            value_from(bits), value_from(plain));
        request.count = &count;
        run_under(OPKILN_RULES_NUMPY, request);
    }
}

static void bits_in_logic(void)
{
    static const opkiln_dtype integers[] = { OPKILN_UINT8, OPKILN_INT16, OPKILN_INT32,
                                             OPKILN_INT64 };
    for (int i = 0; i < 2 * LENGTH(integers); i++) {
        describe_case("case %d", i);
        combine(integers[i / 2], i % 2 ? REVERSED : DENSE, 128 + 8 + 5);
    }
}

/* Two threads, and rows longer than a chunk that end inside a byte. */
static void large_tensors(void)
{
    CHECKED struct array *x = array_new(OPKILN_INT64, DIMS(9, 70001), DENSE);
    CHECKED struct array *mask = array_new(OPKILN_BOOL, x->dims, DENSE);
    for (int64_t i = 0; i < x->n_elems; i++)
        array_set(mask, i, (int64_t)array_at(x, x->dims, i) > 100);
    CHECKED struct array *bits = expect_bits(mask, OPKILN_INT32, 0, DENSE, false);
    run_under(OPKILN_RULES_NUMPY, EXPRESSION("packbits(a > 100)", &bits->tensor, value_from(x)));
    pack_and_consume(mask, OPKILN_UINT8, 0, DENSE, OPKILN_UINT64);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = { TEST(every_layout_and_word), TEST(every_density),
                                         TEST(bits_that_broadcast), TEST(bits_in_logic),
                                         TEST(large_tensors) };
    return run_client_tests(tests, LENGTH(tests), argc, argv);
}
