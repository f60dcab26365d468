/* Calls of the driver for the C tests of this folder. Any failure fails the test. */
#pragma once

#include "tests/cuda/driver/stand_in.h"
#include "tests/support/check.h"

#include <stddef.h>

#define CHECK_RESULT(call, expected)                                                               \
    do {                                                                                           \
        CUresult result_ = (call);                                                                 \
        CHECK_THAT(result_ == (expected), "%s gave %d, not %s", #call, result_, #expected);        \
    } while (0)
#define CU(call) CHECK_RESULT(call, CUDA_SUCCESS)

/* Starts the driver, and makes a device's primary context current. */
static inline CUcontext use_device(int index)
{
    CUcontext context;
    CU(cuInit(0));
    CU(cuDevicePrimaryCtxRetain(&context, index));
    CU(cuCtxSetCurrent(context));
    return context;
}

/* One that the default stream does not wait for. */
static inline CUstream stream_apart(void)
{
    CUstream stream;
    CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

/* Without `bytes`, it holds noise. */
static inline CUdeviceptr upload(const void *bytes, size_t size)
{
    CUdeviceptr address;
    CU(cuMemAlloc(&address, size));
    if (bytes)
        CU(cuMemcpyHtoD(address, bytes, size));
    return address;
}

/* In the default stream's order. */
static inline int32_t int32_at(CUdeviceptr array, int64_t index)
{
    int32_t value;
    CU(cuMemcpyDtoH(&value, array + index * sizeof value, sizeof value));
    return value;
}

static inline CUgraphExec end_capture(CUstream stream)
{
    CUgraph graph;
    CUgraphExec executable;
    CU(cuStreamEndCapture(stream, &graph));
    CU(cuGraphInstantiateWithFlags(&executable, graph, 0));
    return executable;
}
