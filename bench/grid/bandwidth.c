/* The machine's limit for a cell: a plain loop that reads and writes the same bytes, and computes
 * next to nothing. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "../timing.h"

typedef uint64_t half_line __attribute__((vector_size(32)));

struct extent {
    char *data;
    int64_t step_bytes; /* a multiple of 64 */
};

/* The last extent is written, and the others are read. */
static void move_steps(const struct extent *extents, int n_extents, int64_t begin, int64_t end)
{
    for (int64_t step = begin; step < end; step++) {
        half_line sum = { 0 };
        for (int i = 0; i < n_extents; i++) {
            int64_t n_bytes = extents[i].step_bytes;
            char *at = extents[i].data + step * n_bytes;
            for (int64_t k = 0; i < n_extents - 1 && k < n_bytes; k += 64) {
                half_line line[2];
                memcpy(&line[0], at + k, 32);
                memcpy(&line[1], at + k + 32, 32);
                sum |= line[0] ^ line[1];
            }
            for (int64_t k = 0; i == n_extents - 1 && k < n_bytes; k += 64) {
                memcpy(at + k, &sum, 32);
                memcpy(at + k + 32, &sum, 32);
            }
        }
    }
}

enum stage { STARTING, READY, RUNNING, DONE };

struct half {
    const struct extent *extents;
    int n_extents;
    int64_t begin, end;
    _Atomic enum stage stage;
};

static void await(const struct half *half, enum stage stage)
{
    while (half->stage != stage)
        continue;
}

static void *move_half(void *context)
{
    struct half *half = context;
    half->stage = READY;
    await(half, RUNNING);
    move_steps(half->extents, half->n_extents, half->begin, half->end);
    half->stage = DONE;
    return NULL;
}

/* On one thread or two. Starting the second is left out of the time. */
__attribute__((visibility("default"))) double move_us(const struct extent *extents, int n_extents,
                                                      int64_t n_steps, int n_threads);

double move_us(const struct extent *extents, int n_extents, int64_t n_steps, int n_threads)
{
    struct half other = { extents, n_extents, n_steps / n_threads, n_steps };
    pthread_t thread = 0;
    if (n_threads > 1) {
        if (pthread_create(&thread, NULL, move_half, &other) != 0)
            abort();
        await(&other, READY);
    }
    double start_ns = now_ns();
    other.stage = n_threads > 1 ? RUNNING : DONE;
    move_steps(extents, n_extents, 0, other.begin);
    await(&other, DONE);
    double us = (now_ns() - start_ns) / 1000;
    if (n_threads > 1)
        pthread_join(thread, NULL);
    return us;
}
