/* The client's recent plans. Programs make the same calls again and again, and planning is more
 * than half of a small one. The hash only narrows the search: each plan is then asked whether the
 * request is its own. */
#include "clients/c/prepared.h"
#include "clients/c/records.h"
#include "clients/c/tensor.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static uint64_t mix(uint64_t hash, uint64_t word)
{
    return hash * 33 + word;
}

/* False for a tensor that no plan would match. */
static bool hash_tensor(const opkiln_tensor *tensor, bool may_be_sequence, uint64_t *hash)
{
    if (!tensor_is_known(tensor) || !format_is_plain((int)tensor->format) ||
        (uint64_t)tensor->rank > MAX_RANK || (tensor->rank && !tensor->shape))
        return false;
    *hash = mix(*hash, tensor->dtype);
    /* One plan serves a sequence of any length. */
    for (int axis = 0; axis < tensor->rank && !(may_be_sequence && tensor->rank == 1); axis++)
        *hash = mix(*hash, (uint64_t)tensor->shape[axis] * 33 +
                               (tensor->strides ? (uint64_t)tensor->strides[axis] : 0));
    return true;
}

/* False for a request that the cache does not take. */
static bool hash_request(const opkiln_request *request, uint64_t *result)
{
    struct error unused;
    if (!check_request(request, &unused) || request->n_inputs > MAX_INPUTS || !request->inputs ||
        request->n_attrs > MAX_ATTRS || added_field(request, target))
        return false;
    enum { SCATTER_SOURCE = 2 };
    uint64_t hash = request->flags;
    for (size_t i = 0; i < request->n_inputs; i++) {
        const opkiln_value *value = &request->inputs[i];
        if (value->kind == OPKILN_VALUE_TENSOR &&
            !hash_tensor(value->as.tensor, i == SCATTER_SOURCE && !request->expression, &hash))
            return false;
        if (value->kind != OPKILN_VALUE_TENSOR && value->kind != OPKILN_VALUE_SET)
            hash = mix(hash, value->as.u);
    }
    for (uint32_t i = 0; i < request->n_attrs; i++) {
        const opkiln_value *value = &request->attrs[i].value;
        if (!request->attrs[i].name || (value->kind == OPKILN_VALUE_STRING && !value->as.string))
            return false;
        hash = mix(hash,
                   value->kind == OPKILN_VALUE_STRING ? (uint64_t)*value->as.string : value->as.u);
    }
    if (request->out && !hash_tensor(request->out, !request->expression, &hash))
        return false;
    const char *text = request->expression ?: request->op;
    *result = XXH3_64bits_withSeed(text, strlen(text), hash);
    return true;
}

struct wanted {
    const opkiln_request *request;
    enum needs needs;
};

static bool has_program(const opkiln_plan *plan, const opkiln_request *given)
{
    const struct program *program = plan->checked.request.program;
    const struct cached_record *entry = plan->checked.entry;
    if (given->n_inputs != (size_t)request_n_inputs(&plan->checked.request) ||
        !given->expression != !!entry)
        return false;
    if (entry) {
        struct record_name name = record_name_of(given, plan->needs);
        return record_name_equal(&name, &entry->name);
    }
    for (int i = 0; i < program->n_inputs; i++)
        if (!given->names[i] || strcmp(given->names[i], program->input_names[i]) != 0)
            return false;
    return strcmp(given->expression, program->text) == 0;
}

static bool has_attrs(const opkiln_plan *plan, const opkiln_request *given)
{
    bool same = given->n_attrs == plan->n_attrs;
    for (uint32_t i = 0; same && i < given->n_attrs; i++) {
        const opkiln_value *a = &given->attrs[i].value, *b = &plan->attrs[i].value;
        same = strcmp(given->attrs[i].name, plan->attrs[i].name) == 0 && a->kind == b->kind &&
               (a->kind == OPKILN_VALUE_STRING ? strcmp(a->as.string, b->as.string) == 0
                                               : a->as.u == b->as.u);
    }
    return same;
}

static bool is_wanted(const struct ref *ref, const void *context)
{
    const opkiln_plan *plan = CONTAINER_OF(ref, const opkiln_plan, ref);
    const struct wanted *wanted = context;
    const opkiln_request *given = wanted->request;
    const struct request *own = &plan->checked.request;
    struct addresses addresses;
    struct view sequence;
    return wanted->needs == plan->needs && given->flags == plan->flags &&
           (int)given->rules == (int)own->rules && added_field(given, threads) == own->n_threads &&
           !!given->out == own->has_outs &&
           (!given->out || (added_field(given, n_outs) ?: 1) == (size_t)own->program->n_outputs) &&
           has_program(plan, given) && has_attrs(plan, given) && prepared_is_current(plan) &&
           prepared_match(plan, given->inputs, given->out, false, &addresses, &sequence);
}

static opkiln_plan *find(opkiln_client *client, const opkiln_request *request, enum needs needs,
                         uint64_t hash)
{
    struct ref *found = ref_table_find(client->plans, COUNT_OF(client->plans), hash, is_wanted,
                                       &(struct wanted){ request, needs });
    return found ? CONTAINER_OF(found, opkiln_plan, ref) : NULL;
}

static void keep(opkiln_plan *plan, uint64_t hash)
{
    opkiln_client *client = plan->client;
    if (!plan->can_match)
        return;
    pthread_mutex_lock(&client->lock);
    ref_table_add(client->plans, COUNT_OF(client->plans), hash, &plan->ref);
    pthread_mutex_unlock(&client->lock);
}

/* The kernels are fetched even for a served plan, so that its first run does not wait for a
 * compile.
 */
static NOT_INLINED opkiln_plan *prepare_anew(opkiln_client *client, const opkiln_request *request,
                                             struct error *err)
{
    opkiln_plan *plan = prepared_new(client, request, NEEDS_PLAN, err);
    if (!plan || client->must_be_served)
        return plan;
    bool is_loaded = load_kernels(client, &plan->launches, err);
    if (is_loaded)
        prepared_find_kernels(plan);
    if (is_loaded || client->must_be_served)
        return plan;
    request_fail(&plan->checked.request, NULL, err);
    opkiln_plan_free(plan);
    return NULL;
}

HOT_PATH opkiln_status opkiln_prepare(opkiln_client *client, const opkiln_request *request,
                                      opkiln_plan **plan)
{
    struct error err;
    if (!require(plan, &err) || !require(client, &err))
        return report(&err);
    uint64_t hash = 0;
    bool is_cacheable = hash_request(request, &hash);
    opkiln_plan *found = is_cacheable ? find(client, request, NEEDS_PLAN, hash) : NULL;
    if (!found) {
        found = prepare_anew(client, request, &err);
        if (!found)
            return report(&err);
        if (is_cacheable)
            keep(found, hash);
    }
    *plan = found;
    return OPKILN_OK;
}

/* A request gets a plan when it comes a second time. So calls that never repeat, with a new scalar
 * or shape each, neither pay for plans nor push the others out. */
static NOT_INLINED opkiln_plan *plan_if_repeated(opkiln_client *client,
                                                 const opkiln_request *request, uint64_t hash)
{
    _Atomic uint32_t *met = &client->met_once[hash % COUNT_OF(client->met_once)];
    uint32_t tag = (uint32_t)(hash >> 32);
    if (atomic_load_explicit(met, memory_order_relaxed) != tag) {
        atomic_store_explicit(met, tag, memory_order_relaxed);
        return NULL;
    }
    struct record_name name = record_name_of(request, NEEDS_DESCRIPTIONS);
    AUTO(cached_record_drop) struct cached_record *entry =
        request->expression ? NULL : records_peek(client, &name);
    if (!request->expression && !entry)
        return NULL;
    struct error left_to_the_run;
    opkiln_plan *plan = prepared_new(client, request, NEEDS_DESCRIPTIONS, &left_to_the_run);
    if (plan)
        keep(plan, hash);
    return plan;
}

HOT_PATH opkiln_plan *opkiln_plan_find(opkiln_client *client, const opkiln_request *request)
{
    uint64_t hash;
    if (!client || !hash_request(request, &hash))
        return NULL;
    opkiln_plan *plan =
        find(client, request, NEEDS_DESCRIPTIONS, hash) ?: plan_if_repeated(client, request, hash);
    if (plan && !atomic_load_explicit(&plan->has_kernels, memory_order_relaxed))
        prepared_find_kernels(plan);
    return plan;
}
