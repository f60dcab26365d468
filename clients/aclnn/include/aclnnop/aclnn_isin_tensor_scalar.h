/* Whether each element equals `testElement` or, with `invert`, does not. `out` is bool. */
#ifndef OPKILN_ACLNN_ISIN_TENSOR_SCALAR_H
#define OPKILN_ACLNN_ISIN_TENSOR_SCALAR_H

#include "../aclnn/aclnn_base.h"

#ifdef __cplusplus
extern "C" {
#endif

aclnnStatus aclnnIsInTensorScalarGetWorkspaceSize(const aclTensor *element,
                                                  const aclScalar *testElement, bool assumeUnique,
                                                  bool invert, aclTensor *out,
                                                  uint64_t *workspaceSize,
                                                  aclOpExecutor **executor);
aclnnStatus aclnnIsInTensorScalar(void *workspace, uint64_t workspaceSize, aclOpExecutor *executor,
                                  aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
