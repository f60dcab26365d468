/* Lets a program stop a long call of its own, as for Ctrl-C. Any thread. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

enum { INTERRUPT_PERIOD_MS = 20 };

/* The program's function, or NULL. As `opkiln_set_interrupt()` takes it. */
extern _Atomic(bool (*)(void)) interrupt_source;

/* Of one call. Its own thread asks the program, and its other threads see the answer. */
struct interrupt {
    pthread_t owner;
    int64_t due_ns; /* when to ask next */
    atomic_bool is_raised;
};

static inline bool interrupt_is_possible(void)
{
    return atomic_load_explicit(&interrupt_source, memory_order_relaxed) != NULL;
}

void interrupt_init(struct interrupt *interrupt);

/* False, with ERR_INTERRUPTED, once the program has asked to stop. */
bool interrupt_may_continue(struct interrupt *interrupt, struct error *err);

/* How long to wait at a time, of the time that is left, so that the program is asked in between. */
static inline int interrupt_next_wait_ms(int64_t left_ns)
{
    int64_t left_ms = div_ceil(left_ns, 1000000);
    return (int)(interrupt_is_possible() ? min_i64(left_ms, INTERRUPT_PERIOD_MS) : left_ms);
}
