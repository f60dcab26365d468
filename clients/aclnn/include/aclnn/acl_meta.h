/* Tensors, scalars and executors. */
#ifndef OPKILN_ACL_META_H
#define OPKILN_ACL_META_H

#include "../acl/acl_base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef int aclnnStatus;

#define ACLNN_SUCCESS 0
#define ACLNN_ERR_PARAM_NULLPTR 161001
#define ACLNN_ERR_PARAM_INVALID 161002

typedef struct aclTensor aclTensor;
typedef struct aclScalar aclScalar;
typedef struct aclOpExecutor aclOpExecutor;

/* Describes a view of `data`, which it never owns. `stride` and `offset` count elements, and a NULL
 * `stride` means contiguous. `storageDims` is ignored. The arrays are copied. Returns NULL on
 * failure. */
aclTensor *aclCreateTensor(const int64_t *viewDims, uint64_t viewDimsNum, aclDataType type,
                           const int64_t *stride, int64_t offset, aclFormat format,
                           const int64_t *storageDims, uint64_t storageDimsNum, void *data);

/* The value is copied. Returns NULL on failure. */
aclScalar *aclCreateScalar(void *value, aclDataType type);

/* Tensors and scalars may be destroyed while an executor that was made from them still exists. */
aclnnStatus aclDestroyTensor(const aclTensor *tensor);
aclnnStatus aclDestroyScalar(const aclScalar *scalar);

/* Gives a copy of the shape, which C++ frees with delete[] and C with free(). C calls another
 * symbol than C++ does, so that each language gets memory from its own allocator. */
aclnnStatus aclGetViewShape(const aclTensor *tensor, int64_t **viewDims, uint64_t *viewDimsNum)
#ifndef __cplusplus
    __asm__("aclGetViewShapeForC")
#endif
        ;

/* After this call, phase two does not free the executor, and aclDestroyAclOpExecutor() frees it. */
aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor *executor);

/* Gives one tensor of a repeatable executor new `data`. `index` counts the operator's tensor
 * arguments from 0. The descriptor `tensor` stays as it is. */
aclnnStatus aclSetTensorAddr(aclOpExecutor *executor, size_t index, aclTensor *tensor, void *addr);
aclnnStatus AclSetTensorAddr(aclOpExecutor *executor, size_t index, aclTensor *tensor, void *addr);

/* Frees an executor that is repeatable, or that was never passed to phase two. */
aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor *executor);

#ifdef __cplusplus
}
#endif

#endif
