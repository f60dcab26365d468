#include "runtime/interrupt.h"

#include "base/system.h"

#include <unistd.h>

_Atomic(bool (*)(void)) interrupt_source;

void interrupt_init(struct interrupt *interrupt)
{
    interrupt->owner = pthread_self();
    interrupt->due_ns = rough_now_ns() + INTERRUPT_PERIOD_MS * INT64_C(1000000);
    atomic_init(&interrupt->is_raised, false);
}

NOT_INLINED bool interrupt_may_continue(struct interrupt *interrupt, struct error *err)
{
    bool (*should_stop)(void) = interrupt_source;
    if (should_stop && !interrupt->is_raised && pthread_equal(pthread_self(), interrupt->owner) &&
        rough_now_ns() >= interrupt->due_ns) {
        /* If it forks, the child has neither the call's other threads nor its connection. */
        pid_t caller = getpid();
        interrupt->is_raised = should_stop() || getpid() != caller;
        interrupt->due_ns = rough_now_ns() + INTERRUPT_PERIOD_MS * INT64_C(1000000);
    }
    return !interrupt->is_raised || fail(err, ERR_INTERRUPTED, "the call was interrupted");
}
