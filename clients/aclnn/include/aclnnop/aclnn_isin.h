/* Another name for the header of aclnnIsInScalarTensor. */
#include "aclnn_isin_scalar_tensor.h"
