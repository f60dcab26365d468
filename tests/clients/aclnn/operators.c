/* Every operator against the reference, in each dtype and in awkward layouts. */
#include "calls.h"
#include "tests/support/reference.h"

#include <math.h>

#define TORCH OPKILN_RULES_TORCH

typedef aclnnStatus launch_fn(void *, uint64_t, aclOpExecutor *, aclrtStream);

#define PHASES(op) op##GetWorkspaceSize, op
#define FORMS(name)                                                                                \
    { #name, PHASES(aclnn##name##Scalar), PHASES(aclnnInplace##name##Scalar),                      \
      PHASES(aclnn##name##Tensor), PHASES(aclnnInplace##name##Tensor) }

static const struct forms {
    const char *mode;
    typeof(aclnnGeScalarGetWorkspaceSize) *scalarGetWorkspaceSize;
    launch_fn *scalar;
    typeof(aclnnInplaceGeScalarGetWorkspaceSize) *scalar_in_placeGetWorkspaceSize;
    launch_fn *scalar_in_place;
    typeof(aclnnGeTensorGetWorkspaceSize) *tensorGetWorkspaceSize;
    launch_fn *tensor;
    typeof(aclnnInplaceGeTensorGetWorkspaceSize) *tensor_in_placeGetWorkspaceSize;
    launch_fn *tensor_in_place;
} all_forms[] = { FORMS(Ge), FORMS(Gt), FORMS(Le), FORMS(Lt), FORMS(Eq), FORMS(Ne) };

static const struct comparison *comparison_of(const struct forms *forms)
{
    const struct comparison *comparison = comparisons;
    while (strcasecmp(comparison->mode, forms->mode) != 0)
        comparison++;
    return comparison;
}

/* Its offset and strides in elements. What is left of the offset misaligns the data. */
static aclTensor *describe(const struct array *array)
{
    int64_t size = (int64_t)opkiln_dtype_size(array->tensor.dtype), strides[ARRAY_MAX_RANK];
    for (int axis = 0; axis < array->dims.rank; axis++)
        strides[axis] = array->strides[axis] / size;
    return view(array->pages + array->tensor.offset % size, acl_types[array->tensor.dtype],
                array->dims, strides, array->tensor.offset / size);
}

/* What the Python number of the same value is. */
static opkiln_value number(opkiln_dtype dtype, uint64_t bits)
{
    long double value = value_of(dtype, bits);
    return dtype == OPKILN_BOOL ? opkiln_bool(value != 0)
           : is_float(dtype)    ? opkiln_float((double)value)
           : value < 0          ? opkiln_int((int64_t)value)
                                : opkiln_uint((uint64_t)value);
}

static opkiln_dtype any_dtype(void)
{
    return 1 + random_bits() % OPKILN_FLOAT64;
}

static struct array *any_array(opkiln_dtype dtype, struct dims dims)
{
    return array_new(dtype, dims, random_bits() % N_ARRANGEMENTS);
}

/* It broadcasts to `dims`. */
static struct dims part_of(struct dims dims)
{
    int n_dropped = random_bits() % 2 && dims.rank > 1;
    struct dims part = { dims.rank - n_dropped };
    for (int axis = 0; axis < part.rank; axis++)
        part.extents[axis] = random_bits() % 4 ? dims.extents[axis + n_dropped] : 1;
    return part;
}

static struct array *any_mask(struct dims dims)
{
    return mask_new(random_bits() % 2 ? OPKILN_BOOL : OPKILN_UINT8, part_of(dims),
                    random_bits() % N_ARRANGEMENTS, percents[random_bits() % LENGTH(percents)]);
}

/* For each dtype: rank 8, and `n_more` of the other edge shapes. */
static void for_dtypes_and_shapes(int n_more, void (*check)(opkiln_dtype, struct dims))
{
    const struct dims *dims;
    int n_dims = edge_dims(&dims), next = 0;
    FOR_EACH_DTYPE (dtype) {
        for (int i = 0; i <= n_more; i++) {
            int shape = i ? next++ % (n_dims - 1) : n_dims - 1;
            describe_case("%s, shape %d", opkiln_dtype_name(dtype), shape);
            check(dtype, dims[shape]);
        }
    }
}

static void compare_with_a_scalar(const struct forms *forms, struct array *x,
                                  opkiln_dtype scalar_dtype, uint64_t bits, struct array *out)
{
    for (int64_t i = 0; i < x->n_elems; i++)
        array_expect(
            out, i,
            bits_of(out->tensor.dtype,
                    compare_with_scalar(comparison_of(forms), TORCH, x->tensor.dtype,
                                        array_at(x, x->dims, i), number(scalar_dtype, bits))));
    TENSOR *self = describe(x), *result = describe(out);
    SCALAR *other = aclCreateScalar(&bits, acl_types[scalar_dtype]);
    OK(x == out ? CALL(forms->scalar_in_place, self, other)
                : CALL(forms->scalar, self, other, result));
}

static void check_ge_scalar(opkiln_dtype dtype, struct dims dims)
{
    CHECKED struct array *x = any_array(dtype, dims);
    CHECKED struct array *out = any_array(any_dtype(), dims);
    compare_with_a_scalar(all_forms, x, dtype, random_element(dtype), out);
    compare_with_a_scalar(all_forms, x, dtype, random_element(dtype), x);
}

static void ge_scalar_in_every_dtype_and_layout(void)
{
    for_dtypes_and_shapes(2, check_ge_scalar);
}

static void every_dtype_with_every_dtype_of_scalar(void)
{
    FOR_EACH_DTYPE (dtype) {
        CHECKED struct array *x = array_new(dtype, DIMS(200), DENSE);
        FOR_EACH_DTYPE (other) {
            for (int i = 0; i < 8; i++) {
                describe_case("%s and %s", opkiln_dtype_name(dtype), opkiln_dtype_name(other));
                CHECKED struct array *out = array_new(OPKILN_BOOL, x->dims, DENSE);
                compare_with_a_scalar(all_forms, x, other, random_element(other), out);
            }
        }
    }
}

static void compare_tensors(const struct forms *forms, struct array *x, const struct array *y,
                            struct array *out)
{
    opkiln_dtype a = x->tensor.dtype, b = y->tensor.dtype;
    for (int64_t i = 0; i < x->n_elems; i++)
        array_expect(
            out, i,
            bits_of(out->tensor.dtype, comparison_of(forms)->holds(
                                           value_beside(TORCH, a, array_at(x, x->dims, i), b),
                                           value_beside(TORCH, b, array_at(y, x->dims, i), a))));
    TENSOR *self = describe(x), *other = describe(y), *result = describe(out);
    OK(x == out ? CALL(forms->tensor_in_place, self, other)
                : CALL(forms->tensor, self, other, result));
}

/* Few values, so that many are equal and each relation differs from the others. */
static struct array *small_numbers(opkiln_dtype dtype, struct dims dims)
{
    struct array *array = array_new(dtype, dims, DENSE);
    for (int64_t i = 0; i < array->n_elems; i++)
        if (i % 4)
            array_set(array, i, bits_of(dtype, i % 4 - 1));
    return array;
}

static void every_form_of_every_comparison(void)
{
    for (const struct forms *forms = all_forms; forms < all_forms + LENGTH(all_forms); forms++) {
        for (int form = 0; form < 4; form++) {
            describe_case("%s, form %d", forms->mode, form);
            CHECKED struct array *x = small_numbers(OPKILN_INT16, DIMS(5, 23));
            CHECKED struct array *y =
                small_numbers(form % 2 ? OPKILN_UINT64 : OPKILN_FLOAT16, DIMS(23));
            CHECKED struct array *out = array_new(OPKILN_BOOL, x->dims, DENSE);
            if (form < 2)
                compare_tensors(forms, x, y, form % 2 ? x : out);
            else
                compare_with_a_scalar(forms, x, OPKILN_INT64, 1, form % 2 ? x : out);
        }
    }
}

static void check_isin(opkiln_dtype dtype, struct dims dims)
{
    CHECKED struct array *x = any_array(dtype, dims);
    CHECKED struct array *out = any_array(OPKILN_BOOL, dims);
    CHECKED struct array *any = array_new(OPKILN_BOOL, (struct dims){ 0 }, DENSE);
    bool invert = random_bits() % 2, is_found = false;
    uint64_t bits =
        x->n_elems && random_bits() % 4 ? array_at(x, dims, x->n_elems / 2) : random_element(dtype);
    for (int64_t i = 0; i < x->n_elems; i++) {
        bool is_equal = is_the_member(TORCH, dtype, array_at(x, dims, i), number(dtype, bits));
        array_expect(out, i, is_equal != invert);
        is_found |= is_equal;
    }
    array_expect(any, 0, is_found != invert);
    TENSOR *elements = describe(x), *result = describe(out), *answer = describe(any);
    SCALAR *sought = aclCreateScalar(&bits, acl_types[dtype]);
    OK(CALL(aclnnIsInTensorScalar, elements, sought, random_bits() % 2, invert, result));
    OK(CALL(aclnnIsInScalarTensor, sought, elements, random_bits() % 2, invert, answer));
}

static void isin_either_way(void)
{
    for_dtypes_and_shapes(2, check_isin);
}

static void check_scatter(opkiln_dtype dtype, struct dims dims)
{
    CHECKED struct array *x = any_array(dtype, dims);
    CHECKED struct array *mask = any_mask(dims);
    CHECKED struct array *values = any_array(dtype, DIMS(2, (count_selected(mask, dims) + 1) / 2));
    for (int64_t i = 0, next = 0; i < x->n_elems; i++)
        if (array_at(mask, dims, i))
            array_expect(x, i, array_at(values, values->dims, next++));
    TENSOR *self = describe(x), *where = describe(mask), *source = describe(values);
    OK(CALL(aclnnInplaceMaskedScatter, self, where, source));
}

static void scatter_in_every_dtype_and_layout(void)
{
    for_dtypes_and_shapes(2, check_scatter);
}

/* By a scalar or a tensor of another dtype, or else by a tensor whose bits must survive. */
static void check_fill(opkiln_dtype dtype, struct dims dims)
{
    CHECKED struct array *mask = any_mask(dims);
    for (int form = 0; form < 3; form++) {
        CHECKED struct array *x = array_new(dtype, dims, DENSE);
        opkiln_dtype other = dtype == OPKILN_BFLOAT16 ? OPKILN_FLOAT32 : OPKILN_BFLOAT16;
        CHECKED struct array *value = array_new(form == 2 ? dtype : other, DIMS(1, 1), UNALIGNED);
        uint64_t bits = array_at(value, value->dims, 0);
        if (form < 2) {
            array_set(value, 0, bits_of(other, 2.75));
            bits = bits_of(dtype, is_float(dtype) ? 2.75 : dtype == OPKILN_BOOL ? 1 : 2);
        }
        for (int64_t i = 0; i < x->n_elems; i++)
            if (array_at(mask, dims, i))
                array_expect(x, i, bits);
        TENSOR *self = describe(x), *where = describe(mask), *tensor = describe(value);
        SCALAR *scalar = aclCreateScalar(&(double){ 2.75 }, ACL_DOUBLE);
        OK(form ? CALL(aclnnInplaceMaskedFillTensor, self, where, tensor)
                : CALL(aclnnInplaceMaskedFillScalar, self, where, scalar));
    }
}

static void fill_by_a_scalar_or_a_tensor(void)
{
    for_dtypes_and_shapes(1, check_fill);
}

static void check_select(opkiln_dtype dtype, struct dims dims)
{
    CHECKED struct array *x = any_array(dtype, dims);
    CHECKED struct array *mask = any_mask(dims);
    CHECKED struct array *out = any_array(dtype, DIMS(x->n_elems));
    int64_t n = 0, *shape;
    for (int64_t i = 0; i < x->n_elems; i++)
        if (array_at(mask, dims, i))
            array_expect(out, n++, array_at(x, dims, i));
    TENSOR *self = describe(x), *where = describe(mask), *result = describe(out);
    OK(CALL(aclnnMaskedSelect, self, where, result));
    uint64_t rank;
    OK(aclGetViewShape(result, &shape, &rank));
    CHECK(rank == 1 && shape[0] == n);
    free(shape);
}

static void select_and_its_length(void)
{
    for_dtypes_and_shapes(1, check_select);
}

static void check_where(opkiln_dtype a, opkiln_dtype b, opkiln_dtype dtype, struct dims dims)
{
    CHECKED struct array *mask = any_mask(dims);
    CHECKED struct array *x = array_new(a, dims, DENSE);
    CHECKED struct array *y = array_new(b, part_of(dims), DENSE);
    CHECKED struct array *out = array_new(dtype, dims, DENSE);
    for (int64_t i = 0; i < x->n_elems; i++) { /* a converted NaN's payload is not specified */
        if (a != dtype && isnan(value_of(a, array_at(x, dims, i))))
            array_set(x, i, 0);
        if (b != dtype && i < y->n_elems && isnan(value_of(b, array_at(y, y->dims, i))))
            array_set(y, i, 0);
    }
    for (int64_t i = 0; i < x->n_elems; i++) {
        const struct array *side = array_at(mask, dims, i) ? x : y;
        uint64_t bits = array_at(side, dims, i);
        array_expect(out, i,
                     side->tensor.dtype == dtype ? bits
                                                 : converted(side->tensor.dtype, bits, dtype));
    }
    TENSOR *condition = describe(mask), *self = describe(x), *other = describe(y);
    TENSOR *result = describe(out);
    OK(CALL(aclnnSWhere, condition, self, other, result));
}

static void where_promotes(void)
{
    static const opkiln_dtype promotions[][3] = {
        { OPKILN_INT64, OPKILN_FLOAT16, OPKILN_FLOAT16 },
        { OPKILN_UINT8, OPKILN_INT8, OPKILN_INT16 },
        { OPKILN_FLOAT16, OPKILN_BFLOAT16, OPKILN_FLOAT32 },
        { OPKILN_BOOL, OPKILN_UINT16, OPKILN_UINT16 },
        { OPKILN_UINT16, OPKILN_INT8, OPKILN_INT32 },
        { OPKILN_INT32, OPKILN_UINT32, OPKILN_INT64 },
        { OPKILN_UINT64, OPKILN_UINT8, OPKILN_UINT64 },
        { OPKILN_UINT64, OPKILN_FLOAT32, OPKILN_FLOAT32 },
    };
    FOR_EACH_DTYPE (dtype) {
        describe_case("%s", opkiln_dtype_name(dtype));
        check_where(dtype, dtype, dtype, DIMS(3, 77));
    }
    for (int i = 0; i < LENGTH(promotions); i++) {
        describe_case("promotion %d", i);
        check_where(promotions[i][0], promotions[i][1], promotions[i][2], DIMS(3, 77));
    }
}

enum logic { AND, OR, XOR, NOT, AND_IN_PLACE, OR_IN_PLACE, NOT_IN_PLACE, N_LOGICS };

static aclnnStatus call_logic(enum logic logic, aclTensor *self, aclTensor *other, aclTensor *out)
{
    switch (logic) {
    case AND:
        return CALL(aclnnLogicalAnd, self, other, out);
    case OR:
        return CALL(aclnnLogicalOr, self, other, out);
    case XOR:
        return CALL(aclnnLogicalXor, self, other, out);
    case NOT:
        return CALL(aclnnLogicalNot, self, out);
    case AND_IN_PLACE:
        return CALL(aclnnInplaceLogicalAnd, self, other);
    case OR_IN_PLACE:
        return CALL(aclnnInplaceLogicalOr, self, other);
    default:
        return CALL(aclnnInplaceLogicalNot, self);
    }
}

static void logic_in_every_dtype(void)
{
    for (int i = 0; i < 2 * OPKILN_FLOAT64; i++) {
        describe_case("case %d", i);
        enum logic logic = i % N_LOGICS;
        CHECKED struct array *x = small_numbers(1 + i % OPKILN_FLOAT64, DIMS(5, 23));
        CHECKED struct array *y = small_numbers(any_dtype(), DIMS(23));
        CHECKED struct array *out = array_new(any_dtype(), x->dims, DENSE);
        struct array *written = logic >= AND_IN_PLACE ? x : out;
        for (int64_t k = 0; k < x->n_elems; k++) {
            bool a = value_of(x->tensor.dtype, array_at(x, x->dims, k)) != 0;
            bool b = value_of(y->tensor.dtype, array_at(y, x->dims, k)) != 0;
            const bool answers[N_LOGICS] = { a && b, a || b, a != b, !a, a && b, a || b, !a };
            array_expect(written, k, bits_of(written->tensor.dtype, answers[logic]));
        }
        TENSOR *self = describe(x), *other = describe(y), *result = describe(out);
        OK(call_logic(logic, self, other, result));
    }
}

/* uint8 [0, 255] > int8 -1: at rank 0 it wraps to 255, and at rank 1 both become int16. */
static void a_tensor_of_rank_0_promotes_as_in_pytorch(void)
{
    uint8_t values[] = { 0, 255 };
    bool found[2];
    TENSOR *self = dense(values, ACL_UINT8, DIMS(2)), *out = dense(found, ACL_BOOL, DIMS(2));
    for (int rank = 0; rank < 2; rank++) {
        TENSOR *other = dense(&(int8_t){ -1 }, ACL_INT8, (struct dims){ rank, { 1 } });
        OK(CALL(aclnnGtTensor, self, other, out));
        CHECK(found[0] == rank && found[1] == rank);
    }
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        TEST(ge_scalar_in_every_dtype_and_layout),
        TEST(every_dtype_with_every_dtype_of_scalar),
        TEST(every_form_of_every_comparison),
        TEST(isin_either_way),
        TEST(scatter_in_every_dtype_and_layout),
        TEST(fill_by_a_scalar_or_a_tensor),
        TEST(select_and_its_length),
        TEST(where_promotes),
        TEST(logic_in_every_dtype),
        TEST(a_tensor_of_rank_0_promotes_as_in_pytorch),
    };
    return run_aclnn_tests(tests, LENGTH(tests), argc, argv);
}
