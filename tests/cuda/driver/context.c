/* Contexts, which last as long as the process, and each thread's stack of them. */
#include "tests/cuda/driver/driver.h"

enum { MAX_DEPTH = 16 };

static _Thread_local CUcontext stack[MAX_DEPTH];
static _Thread_local int depth;

CUresult context_current(CUcontext *context)
{
    *context = depth ? stack[depth - 1] : NULL;
    return depth ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

static CUresult push(CUcontext context)
{
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (depth == MAX_DEPTH)
        die("contexts are pushed and never popped");
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    static struct CUctx_st primary[MAX_DEVICES];
    ENTER();
    if (!capability_of(device))
        return CUDA_ERROR_INVALID_DEVICE;
    primary[device].device = device;
    *context = &primary[device];
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    ENTER();
    return capability_of(device) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device)
{
    (void)flags;
    ENTER();
    if (!capability_of(device))
        return CUDA_ERROR_INVALID_DEVICE;
    *context = allocate(sizeof **context);
    (*context)->device = device;
    return push(*context);
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    ENTER();
    (void)context_current(context);
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    ENTER();
    depth -= depth > 0;
    return context ? push(context) : CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    ENTER();
    return push(context);
}

CUresult cuCtxPopCurrent(CUcontext *popped)
{
    ENTER();
    CUcontext context;
    TRY(context_current(&context));
    depth--;
    if (popped)
        *popped = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    ENTER();
    CUcontext context;
    TRY(context_current(&context));
    *device = context->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
    ENTER();
    CUcontext context;
    TRY(context_current(&context));
    return streams_finish(context);
}
