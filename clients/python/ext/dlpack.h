/* The ABI of DLPack 1, which is too new for the headers that distributions have. */
#pragma once

#include "operand.h"

enum { DEVICE_CPU = 1, DEVICE_CUDA = 2, DEVICE_PINNED = 3, DEVICE_MANAGED = 13 };

struct dl_tensor {
    void *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape;
    int64_t *strides; /* in elements, or NULL */
    uint64_t offset_bytes;
};

struct dl_versioned {
    uint32_t major, minor;
    void *context;
    void (*release)(struct dl_versioned *);
    uint64_t flags;
    struct dl_tensor tensor;
};

/* What a class's __dlpack_c_exchange_api__ points at. Each function returns 0 for success. */
struct dl_exchange {
    uint32_t major, minor;
    const void *older;
    int (*allocate)(struct dl_tensor *model, struct dl_versioned **made, void *context,
                    void (*on_error)(void *context, const char *kind, const char *message));
    int (*lend)(void *array, struct dl_versioned **lent);
    int (*adopt)(struct dl_versioned *tensor, void **array);
    int (*describe)(void *array, struct dl_tensor *tensor); /* or NULL */
    int (*current_stream)(int32_t device_type, int32_t device_id, void **stream);
};

/* A read-only operand on the tensor's memory. It fails for a device, dtype or rank that the library
 * does not have. */
bool operand_from_dlpack(struct operand *operand, const struct dl_tensor *tensor);

/* The same from a capsule, which is not consumed. The operand is writable if the capsule says so.
 */
bool operand_from_capsule(struct operand *operand, PyObject *capsule);

/* The result points at the operand's shape, and at `strides`, which this fills. */
struct dl_tensor operand_to_dlpack(struct operand *operand, int64_t strides[OPKILN_MAX_RANK]);
