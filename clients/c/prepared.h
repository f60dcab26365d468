/* A prepared plan: a request that has been planned and scheduled once, to run on many tensors of
 * the same geometry. Any thread. Private to libopkiln. */
#pragma once

#include "clients/c/convert.h"
#include "clients/c/run.h"

/* Among a plan's tensors, the outputs have the places after the inputs'. */
enum { OUT_PLACE = MAX_INPUTS };

/* But for its kernels, nothing in it changes after it is made. So threads can share it, and so can
 * all who make the same request. */
struct opkiln_plan {
    struct ref ref;
    opkiln_client *client;
    enum needs needs;
    uint32_t flags;
    /* Whether other operands can be matched against its own. If not, every run is planned again. */
    bool can_match;
    atomic_bool has_kernels; /* all that a local run needs */
    bool has_launches;       /* to finish */
    int sequence;            /* the place of the tensor whose length may vary, or NO_INPUT */
    uint32_t n_attrs;
    int n_texts;
    /* From here on it is not cleared, which would take longer than planning does. */
    opkiln_attr attrs[MAX_ATTRS];    /* as the caller gave them */
    opkiln_value values[MAX_INPUTS]; /* likewise; only scalars are read */
    uint64_t set_ids[MAX_INPUTS];
    bool is_contiguous[OUT_PLACE + MAX_OUTPUTS];
    struct launches launches;
    struct checked checked;
    char *texts[1 + MAX_INPUTS + 2 * MAX_ATTRS]; /* our copies of what the request borrowed */
};

/* Returns one reference, or NULL. It has no kernels yet. */
opkiln_plan *prepared_new(opkiln_client *client, const opkiln_request *given, enum needs needs,
                          struct error *err);

/* Gives the plan those of its kernels that this process has loaded, if it can use them. */
void prepared_find_kernels(opkiln_plan *plan);

/* Whether the plan has no record, or one that cannot have changed. */
bool prepared_is_current(const opkiln_plan *plan);

/* Whether the operands are plainly valid, and differ from the plan's only in their addresses and
 * the length of a sequence. It then sets `addresses`, which may point to `sequence`. If
 * `needs_data` is false, `out` and the tensors' data may be NULL. Call it only if the plan's
 * `can_match` is set.
 */
bool prepared_match(const opkiln_plan *plan, const opkiln_value *inputs, const opkiln_tensor *out,
                    bool needs_data, struct addresses *addresses, struct view *sequence);
