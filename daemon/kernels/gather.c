#include "daemon/kernels/gather.h"

bool gather_init(struct gather *gather, int n, void (*done)(struct gather *, const struct error *),
                 struct error *err)
{
    gather->done = done;
    gather->n = 0;
    gather->n_pending = n;
    gather->has_compiled = gather->has_failed = false;
    gather->items = n == 1 ? &gather->only : calloc((unsigned)n, sizeof *gather->items);
    return gather->items || fail_memory(err);
}

void gather_fini(struct gather *gather)
{
    for (int i = 0; i < gather->n; i++)
        kernel_unref(gather->items[i].kernel);
    if (gather->items != &gather->only)
        free(gather->items);
}

static void on_kernel(struct jit_waiter *waiter, struct kernel *kernel, const struct error *err)
{
    struct gathered *item = CONTAINER_OF(waiter, struct gathered, waiter);
    struct gather *gather = item->gather;
    item->kernel = kernel ? kernel_ref(kernel) : NULL;
    gather->has_compiled |= waiter->has_compiled;
    if (err && !gather->has_failed)
        gather->err = *err;
    gather->has_failed |= err != NULL;
    if (--gather->n_pending == 0)
        gather->done(gather, gather->has_failed ? &gather->err : NULL);
}

void gather_add(struct gather *gather, struct jit *jit, const struct kernel_key *key,
                struct user *user)
{
    struct gathered *item = &gather->items[gather->n++];
    *item = (struct gathered){ { on_kernel, user }, gather };
    if (key)
        jit_get(jit, key, &item->waiter);
    else
        on_kernel(&item->waiter, NULL, NULL);
}
