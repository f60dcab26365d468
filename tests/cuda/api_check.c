/* Holds runtime/cuda/api.h to NVIDIA's cuda.h. Compiling it is the test. */
#include <cuda.h>

#define CU_POOL_PROPERTIES CUmemPoolProps
#include "runtime/cuda/api.h"

#define SAME_TYPE(a, b) __builtin_types_compatible_p(a, b)
#define TEXT(words) #words
#define EXPANDED(words) TEXT(words)

/* cuda.h turns the name of a function that has been replaced into a longer one. */
#define CHECK_FUNCTION(symbol, parameters)                                                         \
    _Static_assert(sizeof #symbol == sizeof EXPANDED(symbol), #symbol " has a later form");        \
    _Static_assert(SAME_TYPE(__typeof__(symbol), cu_result parameters), #symbol " differs");
CU_FUNCTIONS(CHECK_FUNCTION)

#define CHECK_CONSTANT(ours, theirs, value)                                                        \
    _Static_assert((int)(ours) == (theirs), #ours " differs");
CU_CONSTANTS(CHECK_CONSTANT)

#define CHECK_FIELD(ours, theirs)                                                                  \
    _Static_assert(offsetof(struct cu_pool_properties, ours) ==                                    \
                           offsetof(CUmemPoolProps, theirs) &&                                     \
                       SAME_TYPE(__typeof__((struct cu_pool_properties){ 0 }.ours),                \
                                 __typeof__((CUmemPoolProps){ 0 }.theirs)),                        \
                   #ours " differs")
CHECK_FIELD(allocation_type, allocType);
CHECK_FIELD(handle_types, handleTypes);
CHECK_FIELD(location_type, location.type);
CHECK_FIELD(device, location.id);

_Static_assert(sizeof(struct cu_pool_properties) == sizeof(CUmemPoolProps), "the sizes differ");
_Static_assert(CUDA_SUCCESS == 0, "success is 0");
