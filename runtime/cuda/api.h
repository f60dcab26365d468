/* The part of NVIDIA's driver API that opkiln calls. It is declared here so that building needs no
 * toolkit, and a test holds it to cuda.h. */
#pragma once

#include <stddef.h>

/* cuLibraryLoadData() came with this version. */
enum { OLDEST_CUDA_VERSION = 12000 };

typedef unsigned cu_result;
typedef unsigned long long cu_address;
typedef struct CUctx_st *cu_context;
typedef struct CUstream_st *cu_stream;
typedef struct CUlib_st *cu_library;
typedef struct CUkern_st *cu_kernel;
typedef struct CUfunc_st *cu_function;
typedef struct CUmemPoolHandle_st *cu_pool;

/* In the order of CUmemPoolProps. */
struct cu_pool_properties {
    unsigned allocation_type;
    unsigned handle_types;
    unsigned location_type;
    int device;
    void *unused[9];
};

/* X(our name, cuda.h's, value) */
#define CU_CONSTANTS(X)                                                                            \
    X(CU_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY, 2)                                               \
    X(CU_NOT_INITIALISED, CUDA_ERROR_NOT_INITIALIZED, 3)                                           \
    X(CU_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                       \
    X(CU_CAPABILITY_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                       \
    X(CU_NOT_CAPTURING, CU_STREAM_CAPTURE_STATUS_NONE, 0)                                          \
    X(CU_PINNED, CU_MEM_ALLOCATION_TYPE_PINNED, 1)                                                 \
    X(CU_ON_DEVICE, CU_MEM_LOCATION_TYPE_DEVICE, 1)                                                \
    X(CU_RELEASE_THRESHOLD, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 4)

#define CU_DEFINE_CONSTANT(name, theirs, value) name = (value),
enum { CU_CONSTANTS(CU_DEFINE_CONSTANT) };

/* X(symbol, parameters). Each returns a cu_result, which is 0 for success. An enum is unsigned. */
/* clang-format off */
#define CU_FUNCTIONS(X)                                                                            \
    X(cuDriverGetVersion, (int *))                                                                 \
    X(cuInit, (unsigned))                                                                          \
    X(cuGetErrorString, (cu_result, const char **))                                                \
    X(cuDeviceGetCount, (int *))                                                                   \
    X(cuDeviceGet, (int *, int))                                                                   \
    X(cuDeviceGetAttribute, (int *, unsigned, int))                                                \
    X(cuDevicePrimaryCtxRetain, (cu_context *, int))                                               \
    X(cuCtxGetCurrent, (cu_context *))                                                             \
    X(cuCtxGetDevice, (int *))                                                                     \
    X(cuCtxPushCurrent_v2, (cu_context))                                                           \
    X(cuCtxPopCurrent_v2, (cu_context *))                                                          \
    X(cuCtxSynchronize, (void))                                                                    \
    X(cuLibraryLoadData, (cu_library *, const void *, unsigned *, void **, unsigned, unsigned *,   \
                          void **, unsigned))                                                      \
    X(cuLibraryGetKernel, (cu_kernel *, cu_library, const char *))                                 \
    X(cuLaunchKernel, (cu_function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,    \
                       unsigned, cu_stream, void **, void **))                                     \
    X(cuMemPoolCreate, (cu_pool *, const CU_POOL_PROPERTIES *))                                    \
    X(cuMemPoolSetAttribute, (cu_pool, unsigned, void *))                                          \
    X(cuMemAllocFromPoolAsync, (cu_address *, size_t, cu_pool, cu_stream))                         \
    X(cuMemAllocAsync, (cu_address *, size_t, cu_stream))                                          \
    X(cuMemFreeAsync, (cu_address, cu_stream))                                                     \
    X(cuMemsetD8Async, (cu_address, unsigned char, size_t, cu_stream))                             \
    X(cuMemcpyDtoDAsync_v2, (cu_address, cu_address, size_t, cu_stream))                           \
    X(cuMemcpyHtoDAsync_v2, (cu_address, const void *, size_t, cu_stream))                         \
    X(cuMemcpyDtoHAsync_v2, (void *, cu_address, size_t, cu_stream))                               \
    X(cuStreamIsCapturing, (cu_stream, unsigned *))                                                \
    X(cuStreamSynchronize, (cu_stream))
/* clang-format on */

/* The test against cuda.h puts that header's struct here. */
#ifndef CU_POOL_PROPERTIES
#define CU_POOL_PROPERTIES struct cu_pool_properties
#endif
