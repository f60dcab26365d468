/* The elements where `mask` is true, in row-major order. `out` has rank 1, and room for every
 * element of the broadcast shape. After phase two, aclGetViewShape() of it gives how many there
 * are. */
#ifndef OPKILN_ACLNN_MASKED_SELECT_H
#define OPKILN_ACLNN_MASKED_SELECT_H

#include "../aclnn/aclnn_base.h"

#ifdef __cplusplus
extern "C" {
#endif

aclnnStatus aclnnMaskedSelectGetWorkspaceSize(const aclTensor *self, const aclTensor *mask,
                                              aclTensor *out, uint64_t *workspaceSize,
                                              aclOpExecutor **executor);
aclnnStatus aclnnMaskedSelect(void *workspace, uint64_t workspaceSize, aclOpExecutor *executor,
                              aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
