/* What the daemon and its compile worker say to each other, over the worker's standard input.
 *
 * The daemon sends one job and waits for its result. The worker exits when the socket closes. */
#pragma once

#include "kernel/key.h"

/* The LLVM version and a digest of the generator's source, both fixed at build time. */
extern const char generator_id[];

struct compile_job {
    char generator_id[64]; /* the daemon's: the worker on disk may be from a later build */
    uint32_t wants_listing;
    uint32_t key_size;
    struct kernel_key key;
};

/* An image has one part. A listing has two, the IR and the assembly. A failure has its message. */
struct compile_result {
    uint32_t status;
    uint32_t part_sizes[2]; /* the parts follow */
};

enum { MAX_RESULT_BYTES = 16 << 20 };
