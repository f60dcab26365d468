#include "plans.h"

#include <stdlib.h>
#include <string.h>

enum { SLOT_BITS = 6 };

/* Taking a plan empties its slot, so there is no lock, and nothing is freed while it is in use. */
static struct {
    _Alignas(64) _Atomic(struct kept_plan *) kept;
} slots[1 << SLOT_BITS];

static uint64_t *put_tensor(uint64_t *key, const opkiln_tensor *tensor)
{
    *key++ = (uint64_t)tensor->rank << 32 | tensor->dtype;
    for (int axis = 0; axis < tensor->rank; axis++) {
        *key++ = (uint64_t)tensor->shape[axis];
        *key++ = (uint64_t)tensor->strides[axis];
    }
    return key;
}

/* All that differs between a session's requests, but for addresses. Returns its length. */
static int make_key(const opkiln_request *request, uint64_t *key)
{
    uint64_t *end = key;
    *end++ = (uintptr_t)request->op; /* from the table, so its address will do */
    *end++ = request->n_attrs;       /* an operator has one flag, which is given only when true */
    for (size_t i = 0; i < request->n_inputs; i++) {
        const opkiln_value *input = &request->inputs[i];
        *end++ = input->kind;
        if (input->kind == OPKILN_VALUE_TENSOR)
            end = put_tensor(end, input->as.tensor);
        else
            *end++ = input->as.u;
    }
    return (int)(put_tensor(end, request->out) - key);
}

static int slot_of(const uint64_t *key, int n_words)
{
    uint64_t hash = 0;
    for (int i = 0; i < n_words; i++)
        hash = (hash ^ hash >> 32 ^ key[i]) * UINT64_C(0x9e3779b97f4a7c15);
    return (int)(hash >> (64 - SLOT_BITS));
}

static void kept_free(struct kept_plan *kept)
{
    if (kept)
        opkiln_plan_free(kept->plan);
    free(kept);
}

opkiln_status plans_take(opkiln_client *client, const opkiln_request *request,
                         struct kept_plan **kept)
{
    uint64_t key[MAX_KEY_WORDS];
    int n_words = make_key(request, key);
    size_t key_size = (size_t)n_words * sizeof *key;
    /* A catalogue can change, and phase one must judge by it as it is. Built-in records cannot. */
    int slot = request->catalog ? -1 : slot_of(key, n_words);
    struct kept_plan *found = slot < 0 ? NULL : atomic_exchange(&slots[slot].kept, NULL);
    if (found && found->n_words == n_words && memcmp(found->key, key, key_size) == 0) {
        *kept = found;
        return OPKILN_OK;
    }
    kept_free(found);

    opkiln_plan *plan;
    opkiln_status status = opkiln_prepare(client, request, &plan);
    if (status)
        return status;
    *kept = malloc(sizeof **kept);
    if (!*kept) {
        opkiln_plan_free(plan);
        return OPKILN_OUT_OF_MEMORY;
    }
    (*kept)->plan = plan;
    (*kept)->slot = slot;
    (*kept)->n_words = n_words;
    memcpy((*kept)->key, key, key_size);
    return OPKILN_OK;
}

void plans_give_back(struct kept_plan *kept)
{
    kept_free(kept && kept->slot >= 0 ? atomic_exchange(&slots[kept->slot].kept, kept) : kept);
}

void plans_clear(void)
{
    for (int i = 0; i < COUNT_OF(slots); i++)
        kept_free(atomic_exchange(&slots[i].kept, NULL));
}
