/* What the files of the stand-in driver share. Each call of the API holds one lock throughout, and
 * kernels run inside the call that waits for them. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "kernel/abi.h"
#include "tests/cuda/driver/stand_in.h"
#include "tests/cuda/lowering.h"

#include <string.h>

enum { PAGE = 4096, MAX_DEVICES = 8, WARP_THREADS = 32, MAX_BLOCK_THREADS = 1024 };

/* Returns any result but success. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        CUresult result_ = (call);                                                                 \
        if (result_ != CUDA_SUCCESS)                                                               \
            return result_;                                                                        \
    } while (0)

/* driver.c */

struct counts {
    long launches, waits, allocations, libraries;
};

extern struct counts counts;

CUresult driver_enter(void);
void driver_leave(const CUresult *entered);

/* Opens a call of the API. */
#define ENTER()                                                                                    \
    AUTO(driver_leave) const CUresult entered_ = driver_enter();                                   \
    TRY(entered_)

int driver_version(void);
/* Such as 90, or 0 if there is no such device. */
int capability_of(CUdevice device);

_Noreturn void die(const char *format, ...) PRINTF_LIKE(1);
/* Zeroed. */
void *allocate(size_t size);
/* Pages that cannot be touched yet, with one more at each end. */
char *reserve_pages(size_t size);
void protect(void *pages, size_t size, int protection);
/* The same sequence in every process. */
uint64_t noise(void);

/* context.c */

struct CUctx_st {
    CUdevice device;
    CUstream legacy; /* the first of its streams, once it has any */
};

/* Fails if the thread has none. */
CUresult context_current(CUcontext *context);

/* stream.c */

/* An item of a stream or a graph. It is the start of a larger struct, and is copied by its size. */
struct work {
    void (*run)(const struct work *work);
    size_t size;
    struct work *next;
};

#define WORK(type, function) { function, sizeof(type), NULL }

/* Replaces a default stream's handle. Refuses a stream that is not of the current context. */
CUresult stream_resolve(CUstream *stream);
CUdevice stream_device(CUstream stream);
/* NULL unless the stream is capturing. */
CUgraph stream_graph(CUstream stream);
CUresult stream_add(CUstream stream, const struct work *work);
CUresult stream_finish(CUstream stream);
CUresult streams_finish(CUcontext context);
/* For a call that a capture cannot record. Refuses it, and spoils the capture, as the mode says. */
CUresult capture_forbid(void);

/* block.c */

struct CUkern_st {
    struct lowered_entry entry;
    uint32_t number;
    const struct CUlib_st *library;
};

struct CUlib_st {
    kernel_entry *run;
    int capability;
    uint32_t n_kernels, shared_bytes, shared_alignment;
    struct CUkern_st kernels[MAX_LOWERED_ENTRIES];
};

struct launch {
    struct work work;
    CUkernel kernel;
    CUdevice device;
    uint32_t n_blocks, n_threads;
    uint32_t n_at_ends; /* unless 0, the blocks to run at each end of the grid */
    uint8_t parameter[MAX_PARAMETER_BYTES];
};

void grid_run(const struct launch *launch);

static inline uint64_t device_offset(CUdevice device)
{
    return (device + 1) * DEVICE_DISTANCE;
}
