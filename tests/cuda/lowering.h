/* What the stand-in worker (worker/) and the stand-in driver (driver/) agree on. Together they run
 * a GPU's kernels on an x86-64 processor.
 *
 * The worker's image is the real one. After the NUL of its PTX come a struct lowering, unaligned,
 * and then a CPU image of the same module. */
#pragma once

#include <stdint.h>

enum {
    LOWERING_MAGIC = 0x74736f68 /* "host" */,
    MAX_LOWERED_ENTRIES = 16,
    MAX_PARAMETER_BYTES = 4096,
    MAX_SHARED_BYTES = 48 << 10,
    SHARED_ORIGIN = 1 << 20, /* the address that a kernel takes its shared memory to have */
};

struct lowered_entry {
    char name[32];
    uint32_t parameter_bytes;
    uint32_t has_collectives;
};

struct lowering {
    uint32_t magic;
    uint32_t n_entries;
    uint32_t shared_bytes;
    uint32_t shared_alignment;
    struct lowered_entry entries[MAX_LOWERED_ENTRIES];
};

/* What several threads do together. */
enum collective { BALLOT, SHUFFLE, BARRIER, N_COLLECTIVES };

/* The CPU image's one entry is given the address of `parameter`, and runs one thread. */
struct gpu_thread {
    uint32_t entry; /* its place in the lowering */
    uint32_t thread, block, n_blocks;
    /* A pointer to global or shared memory, plus its shift, is the host's address. */
    uint64_t global_shift, shared_shift;
    /* Returns when the other threads have come too. `site` is a number for each call in the entry,
     * times N_COLLECTIVES, plus the collective. A shuffle reads the lane at `distance`, by XOR. */
    uint32_t (*collective)(uint32_t site, uint32_t value, uint32_t distance);
    _Alignas(16) uint8_t parameter[MAX_PARAMETER_BYTES];
};

/* The pointers of a device are the host's plus a multiple of this. So the host cannot touch a
 * device's memory, and a kernel cannot touch the host's or another device's. */
#define DEVICE_DISTANCE (UINT64_C(1) << 47)
