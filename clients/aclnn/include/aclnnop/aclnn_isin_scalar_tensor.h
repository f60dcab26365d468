/* Whether `element` is among `testElements` or, with `invert`, is not. `out` is bool, of rank 0. */
#ifndef OPKILN_ACLNN_ISIN_SCALAR_TENSOR_H
#define OPKILN_ACLNN_ISIN_SCALAR_TENSOR_H

#include "../aclnn/aclnn_base.h"

#ifdef __cplusplus
extern "C" {
#endif

aclnnStatus aclnnIsInScalarTensorGetWorkspaceSize(const aclScalar *element,
                                                  const aclTensor *testElements, bool assumeUnique,
                                                  bool invert, aclTensor *out,
                                                  uint64_t *workspaceSize,
                                                  aclOpExecutor **executor);
aclnnStatus aclnnIsInScalarTensor(void *workspace, uint64_t workspaceSize, aclOpExecutor *executor,
                                  aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
