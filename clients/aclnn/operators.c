/* The table of operators. To add one, give it an entry here and a header in include/aclnnop/,
 * against which the compiler checks the entry. */
#include "dtype.h"
#include "executor.h"

#include <aclnnop/aclnn_eq_scalar.h>
#include <aclnnop/aclnn_eq_tensor.h>
#include <aclnnop/aclnn_ge_scalar.h>
#include <aclnnop/aclnn_ge_tensor.h>
#include <aclnnop/aclnn_gt_scalar.h>
#include <aclnnop/aclnn_gt_tensor.h>
#include <aclnnop/aclnn_isin_scalar_tensor.h>
#include <aclnnop/aclnn_isin_tensor_scalar.h>
#include <aclnnop/aclnn_le_scalar.h>
#include <aclnnop/aclnn_le_tensor.h>
#include <aclnnop/aclnn_logical_and.h>
#include <aclnnop/aclnn_logical_not.h>
#include <aclnnop/aclnn_logical_or.h>
#include <aclnnop/aclnn_logical_xor.h>
#include <aclnnop/aclnn_lt_scalar.h>
#include <aclnnop/aclnn_lt_tensor.h>
#include <aclnnop/aclnn_masked_fill_scalar.h>
#include <aclnnop/aclnn_masked_fill_tensor.h>
#include <aclnnop/aclnn_masked_scatter.h>
#include <aclnnop/aclnn_masked_select.h>
#include <aclnnop/aclnn_ne_scalar.h>
#include <aclnnop/aclnn_ne_tensor.h>
#include <aclnnop/aclnn_s_where.h>

#include <inttypes.h>

/* Each check gets the operator's tensors, in the order of its arguments. */

static aclnnStatus check_isin(const char *function, const struct operand *tensors)
{
    opkiln_dtype out = tensors[1].tensor.dtype;
    return out == OPKILN_BOOL ? ACLNN_SUCCESS
                              : fail_in(function, ACLNN_ERR_PARAM_INVALID,
                                        "out must be bool, not %s", opkiln_dtype_name(out));
}

/* Refuses uint64 beside a signed integer, for which opkiln would give float64. That does not arise
 * if just one of them has rank 0, since it is then converted to the other's dtype. */
static aclnnStatus check_where(const char *function, const struct operand *tensors)
{
    const opkiln_tensor *self = &tensors[1].tensor, *other = &tensors[2].tensor;
    if ((self->rank == 0) == (other->rank == 0) &&
        ((self->dtype == OPKILN_UINT64 && dtype_is_signed_integer(other->dtype)) ||
         (other->dtype == OPKILN_UINT64 && dtype_is_signed_integer(self->dtype))))
        return fail_in(function, ACLNN_ERR_PARAM_INVALID,
                       "self is %s and other is %s, and no integer dtype holds both",
                       opkiln_dtype_name(self->dtype), opkiln_dtype_name(other->dtype));
    return ACLNN_SUCCESS;
}

static int64_t extent_from_end(const opkiln_tensor *tensor, int n)
{
    return n <= tensor->rank ? tensor->shape[tensor->rank - n] : 1;
}

/* aclnn wants room for every element, while opkiln would only want room for those that the mask
 * picks. Shapes that do not broadcast pass here, and opkiln then refuses them. */
static aclnnStatus check_select(const char *function, const struct operand *tensors)
{
    int64_t n_elems = 1;
    for (int n = 1; n <= MAX_RANK; n++) {
        int64_t self = extent_from_end(&tensors[0].tensor, n),
                mask = extent_from_end(&tensors[1].tensor, n);
        if ((self != mask && self != 1 && mask != 1) ||
            __builtin_mul_overflow(n_elems, self == 1 ? mask : self, &n_elems))
            return ACLNN_SUCCESS;
    }
    if (tensors[2].tensor.rank == 1 && tensors[2].n_elems < n_elems)
        return fail_in(function, ACLNN_ERR_PARAM_INVALID,
                       "out has room for %" PRId64 " elements, but the mask could select %" PRId64,
                       tensors[2].n_elems, n_elems);
    return ACLNN_SUCCESS;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these arguments are names and types. */
/* clang-format off */

/* A role's C type, and its member of `union argument`. */
#define TENSOR(X, name)    X(ROLE_TENSOR,    const aclTensor *, tensor, name)
#define MASK(X, name)      X(ROLE_MASK,      const aclTensor *, tensor, name)
#define ELEMENT(X, name)   X(ROLE_ELEMENT,   const aclTensor *, tensor, name)
#define SCALAR(X, name)    X(ROLE_SCALAR,    const aclScalar *, scalar, name)
#define IN_OUT(X, name)    X(ROLE_IN_OUT,    aclTensor *,       tensor, name)
#define OUT(X, name)       X(ROLE_OUT,       aclTensor *,       tensor, name)
#define SELECTION(X, name) X(ROLE_COMPRESSED, aclTensor *,       tensor, name)
#define FLAG(X, name)      X(ROLE_FLAG,      bool,              flag,   name)
#define HINT(X, name)      X(ROLE_HINT,      bool,              flag,   name)

/* The lists of parameters. */
#define UNARY(X)              TENSOR(X, self) OUT(X, out)
#define UNARY_IN_PLACE(X)     IN_OUT(X, selfRef)
#define BINARY(X)             TENSOR(X, self) TENSOR(X, other) OUT(X, out)
#define BINARY_IN_PLACE(X)    IN_OUT(X, selfRef) TENSOR(X, other)
#define BY_SCALAR(X)          TENSOR(X, self) SCALAR(X, other) OUT(X, out)
#define BY_SCALAR_IN_PLACE(X) IN_OUT(X, selfRef) SCALAR(X, other)
#define ISIN_TAIL(X)          HINT(X, assumeUnique) FLAG(X, invert) OUT(X, out)
#define TENSOR_IN_SCALAR(X)   TENSOR(X, element) SCALAR(X, testElement) ISIN_TAIL(X)
#define SCALAR_IN_TENSOR(X)   SCALAR(X, element) TENSOR(X, testElements) ISIN_TAIL(X)
#define SCATTER(X)            IN_OUT(X, selfRef) MASK(X, mask) TENSOR(X, source)
#define FILL_BY_SCALAR(X)     IN_OUT(X, selfRef) MASK(X, mask) SCALAR(X, value)
#define FILL_BY_TENSOR(X)     IN_OUT(X, selfRef) MASK(X, mask) ELEMENT(X, value)
#define SELECT(X)             TENSOR(X, self) MASK(X, mask) SELECTION(X, out)
#define WHERE(X)              MASK(X, condition) TENSOR(X, self) TENSOR(X, other) OUT(X, out)

#define DESCRIBE(role, type, member, name) { role, #name },
#define DECLARE(role, type, member, name)  type name,
#define PASS(role, type, member, name)     { .member = name },

/* Defines an entry, and the two functions that callers link to or look up. */
#define OPERATOR(name, record, PARAMETERS, check)                                                  \
    static const struct operator_entry entry_##name = {                                                \
        "aclnn" #name, "aclnn" #name "GetWorkspaceSize", record, check, { PARAMETERS(DESCRIBE) }   \
    };                                                                                             \
    aclnnStatus aclnn##name##GetWorkspaceSize(PARAMETERS(DECLARE) uint64_t *workspaceSize,         \
                                              aclOpExecutor **executor)                            \
    {                                                                                              \
        const union argument arguments[] = { PARAMETERS(PASS) };                                   \
        return executor_new(&entry_##name, arguments, workspaceSize, executor);                      \
    }                                                                                              \
    aclnnStatus aclnn##name(void *workspace, uint64_t workspaceSize, aclOpExecutor *executor,      \
                            aclrtStream stream)                                                    \
    {                                                                                              \
        (void)workspace;                                                                           \
        (void)workspaceSize;                                                                       \
        return executor_launch(&entry_##name, executor, stream);                                     \
    }

#define COMPARISON(name, record)                                                                   \
    OPERATOR(name##Scalar,          record, BY_SCALAR,          NULL)                              \
    OPERATOR(Inplace##name##Scalar, record, BY_SCALAR_IN_PLACE, NULL)                              \
    OPERATOR(name##Tensor,          record, BINARY,             NULL)                              \
    OPERATOR(Inplace##name##Tensor, record, BINARY_IN_PLACE,    NULL)

COMPARISON(Ge, "GreaterEqual")
COMPARISON(Gt, "Greater")
COMPARISON(Le, "LessEqual")
COMPARISON(Lt, "Less")
COMPARISON(Eq, "Equal")
COMPARISON(Ne, "NotEqual")

OPERATOR(IsInTensorScalar,        "IsIn",          TENSOR_IN_SCALAR, check_isin)
OPERATOR(IsInScalarTensor,        "IsIn",          SCALAR_IN_TENSOR, check_isin)
OPERATOR(InplaceMaskedScatter,    "MaskedScatter", SCATTER,          NULL)
OPERATOR(InplaceMaskedFillScalar, "MaskedFill",    FILL_BY_SCALAR,   NULL)
OPERATOR(InplaceMaskedFillTensor, "MaskedFill",    FILL_BY_TENSOR,   NULL)
OPERATOR(MaskedSelect,            "MaskedSelect",  SELECT,           check_select)
OPERATOR(SWhere,                  "Select",        WHERE,            check_where)
OPERATOR(LogicalAnd,              "LogicalAnd",    BINARY,           NULL)
OPERATOR(LogicalOr,               "LogicalOr",     BINARY,           NULL)
OPERATOR(LogicalXor,              "LogicalXor",    BINARY,           NULL)
OPERATOR(LogicalNot,              "LogicalNot",    UNARY,            NULL)
OPERATOR(InplaceLogicalAnd,       "LogicalAnd",    BINARY_IN_PLACE,  NULL)
OPERATOR(InplaceLogicalOr,        "LogicalOr",     BINARY_IN_PLACE,  NULL)
OPERATOR(InplaceLogicalNot,       "LogicalNot",    UNARY_IN_PLACE,   NULL)

/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */
