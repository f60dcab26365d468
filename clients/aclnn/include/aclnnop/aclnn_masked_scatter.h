/* Puts the elements of `source`, in row-major order, where `mask` is true. A source with too few is
 * refused in phase two, which then writes nothing. */
#ifndef OPKILN_ACLNN_MASKED_SCATTER_H
#define OPKILN_ACLNN_MASKED_SCATTER_H

#include "../aclnn/aclnn_base.h"

#ifdef __cplusplus
extern "C" {
#endif

aclnnStatus aclnnInplaceMaskedScatterGetWorkspaceSize(aclTensor *selfRef, const aclTensor *mask,
                                                      const aclTensor *source,
                                                      uint64_t *workspaceSize,
                                                      aclOpExecutor **executor);
aclnnStatus aclnnInplaceMaskedScatter(void *workspace, uint64_t workspaceSize,
                                      aclOpExecutor *executor, aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
