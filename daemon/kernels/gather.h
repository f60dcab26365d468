/* Gets the kernels for several keys at once, so that the workers compile them side by side. Loop
 * thread. */
#pragma once

#include "daemon/kernels/jit.h"

struct gather {
    /* Called once, when every key has its answer. `err` is NULL if each has a kernel. */
    void (*done)(struct gather *gather, const struct error *err);
    int n;
    int n_pending;
    bool has_compiled;
    bool has_failed;
    struct gathered {
        struct jit_waiter waiter;
        struct gather *gather;
        struct kernel *kernel; /* one reference; NULL for a key that was */
    } *items, only;
    struct error err;
};

/* Makes room for `n` keys. Call gather_fini() whatever the outcome, and in `done` at the earliest
 * if any key has been added. */
bool gather_init(struct gather *gather, int n, void (*done)(struct gather *, const struct error *),
                 struct error *err);
void gather_fini(struct gather *gather);

/* Adds the next key, which may be NULL. Adding the last may call `done`. */
void gather_add(struct gather *gather, struct jit *jit, const struct kernel_key *key,
                struct user *user);
