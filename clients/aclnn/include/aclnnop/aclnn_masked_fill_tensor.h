/* Puts the one element of `value` where `mask` is true. A fraction is cut off, and overflow is
 * refused in phase two. */
#ifndef OPKILN_ACLNN_MASKED_FILL_TENSOR_H
#define OPKILN_ACLNN_MASKED_FILL_TENSOR_H

#include "../aclnn/aclnn_base.h"

#ifdef __cplusplus
extern "C" {
#endif

aclnnStatus aclnnInplaceMaskedFillTensorGetWorkspaceSize(aclTensor *selfRef, const aclTensor *mask,
                                                         const aclTensor *value,
                                                         uint64_t *workspaceSize,
                                                         aclOpExecutor **executor);
aclnnStatus aclnnInplaceMaskedFillTensor(void *workspace, uint64_t workspaceSize,
                                         aclOpExecutor *executor, aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
