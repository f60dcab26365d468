#include "runtime/cuda/retire.h"

#include "runtime/cuda/memory.h"

#include <stdatomic.h>

static _Atomic(struct retired *) all_retired;

void retire(struct retired *retired)
{
    retired->next = all_retired;
    while (!atomic_compare_exchange_weak(&all_retired, &retired->next, retired))
        continue;
}

/* Those of the visit's context. Take them before a wait: what is retired later may still be read.
 */
static struct retired *take_retired(void)
{
    cu_context context = visit_context();
    struct retired *taken = NULL;
    for (struct retired *each = atomic_exchange(&all_retired, NULL), *next; each; each = next) {
        next = each->next;
        if (each->context == context) {
            each->next = taken;
            taken = each;
        } else {
            retire(each);
        }
    }
    return taken;
}

static bool wait_and_free(struct retired *taken, const struct stream *stream, struct error *err)
{
    bool ok = driver_check(driver.cuCtxSynchronize(), "finish its work", err);
    for (struct retired *next; taken; taken = next) {
        next = taken->next;
        ok = ok && memory_free(stream, taken->memory, err);
        if (ok)
            free(taken);
        else
            retire(taken);
    }
    return ok;
}

bool retired_free(const struct stream *stream, struct error *err)
{
    struct retired *taken = take_retired();
    return !taken || wait_and_free(taken, stream, err);
}

bool retired_finish(int index, struct error *err)
{
    AUTO_VISIT visit;
    return visit_begin(&visit, index, err) &&
           wait_and_free(take_retired(), &(struct stream){ index }, err);
}
