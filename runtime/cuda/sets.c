#include "runtime/cuda/sets.h"

#include "base/fpu.h"
#include "runtime/cuda/memory.h"
#include "runtime/cuda/move.h"
#include "runtime/cuda/retire.h"
#include "runtime/set.h"

/* They take 64 launches at each replay. */
enum { MAX_CAPTURED_MEMBERS = 64 * MAX_INLINE_MEMBERS };

static bool list_members(const struct grid_run *run, const struct plan_set *set,
                         const struct view *members, struct grid_list *list, struct error *err)
{
    IN_DEFAULT_FPU_MODE;
    AUTO(set_space_fini) struct set_space space;
    set_space_init(&space, NULL);
    const struct set_table *table =
        set_table_build(members, (struct set_recipe){ set->common, set->dtype, SET_LIST_8 }, 0,
                        &space, run->limits, err);
    if (!table)
        return false;
    list->has_members = table->has_members;
    memcpy(list->members, table->listed, sizeof list->members);
    return true;
}

/* A warp waits for its longest probe, so a table is sparse while a cache may hold it. */
static int slot_bits(const struct plan_set *set)
{
    enum { MAX_ROOMY_MEMBERS = 1 << 16 };
    int64_t n = max_i64(set->members.n_elems, 1);
    if (dtype_size(set->dtype) <= 2)
        n = min_i64(n, INT64_C(1) << 8 * dtype_size(set->dtype));
    return 64 - __builtin_clzll((uint64_t)n * (n <= MAX_ROOMY_MEMBERS ? 8 : 2) - 1);
}

static int64_t table_bytes(const struct plan_set *set)
{
    return ((INT64_C(1) << slot_bits(set)) + 1) * (int64_t)sizeof(uint64_t);
}

/* Members on the host are dense, and travel in the arguments of as many launches as they need. A
 * graph keeps those, where it would keep only the address of a copy's source. */
static bool fill_table(const struct grid_run *run, int number, const struct view *members,
                       bool is_on_host, char *slots, struct error *err)
{
    const struct plan_set *set = &run->plan->sets[number];
    struct insert_args args = { members->n_elems, { (uintptr_t)slots, slot_bits(set) } };
    if (!is_on_host)
        grid_view_init(&args.from, members);
    int size = dtype_size(members->dtype);
    bool ok = grid_run_fill(run, slots, 0, table_bytes(set), err);
    for (int64_t first = 0; ok && first < members->n_elems; first += args.n_members) {
        if (is_on_host)
            args.n_members = min_i64(members->n_elems - first, MAX_INLINE_MEMBERS);
        for (int i = 0; is_on_host && i < args.n_members; i++)
            memcpy(&args.members[i], members->data + (first + i) * size, (size_t)size);
        ok = ptx_launch(run->kernel, GRID_INSERT + number, blocks_for_turns(args.n_members), &args,
                        run->limits->stream, err);
    }
    return ok;
}

/* A large prepared set keeps a table for each context, whose streams one call can wait for. */

struct kept_slots {
    struct retired place; /* first, since retire() frees it */
    struct device_table base;
    enum dtype common, dtype;
};

static void destroy_kept(struct device_table *table)
{
    retire(&CONTAINER_OF(table, struct kept_slots, base)->place);
}

/* It waits, so that other streams can use the table. */
static bool fill_kept(struct grid_run *run, int number, struct view members, char *slots,
                      struct error *err)
{
    const struct stream *stream = run->limits->stream;
    const char *on_host = members.data;
    int64_t size = view_dense_bytes(&members);
    members.data = grid_run_allocate(run, size, err);
    return members.data &&
           driver_check(driver.cuMemcpyHtoDAsync_v2((cu_address)members.data, on_host, (size_t)size,
                                                    stream->handle),
                        "copy a set", err) &&
           fill_table(run, number, &members, false, slots, err) &&
           memory_fetch(stream, NULL, NULL, 0, err);
}

/* Threads that race each keep their own. Tables of freed sets go first, so they never pile up. */
static char *keep_table(struct grid_run *run, int number, struct set *prepared, struct error *err)
{
    const struct plan_set *set = &run->plan->sets[number];
    const struct stream *stream = run->limits->stream;
    struct kept_slots *kept = malloc(sizeof *kept);
    char *slots = (kept || fail_memory(err)) && retired_free(stream, err)
                      ? memory_allocate(stream, (size_t)table_bytes(set), err)
                      : NULL;
    if (!slots) {
        free(kept);
        return NULL;
    }
    *kept = (struct kept_slots){ { visit_context(), slots },
                                 { prepared->device_tables, destroy_kept },
                                 set->common,
                                 set->dtype };
    if (!fill_kept(run, number, prepared->members, slots, err)) {
        retire(&kept->place);
        return NULL;
    }
    while (!atomic_compare_exchange_weak(&prepared->device_tables, &kept->base.next, &kept->base))
        continue;
    return slots;
}

static char *find_kept(struct grid_run *run, int number, struct set *prepared, struct error *err)
{
    const struct plan_set *set = &run->plan->sets[number];
    cu_context context = visit_context();
    for (const struct device_table *table = prepared->device_tables; table; table = table->next) {
        const struct kept_slots *kept = CONTAINER_OF(table, const struct kept_slots, base);
        if (kept->place.context == context && kept->common == set->common &&
            kept->dtype == set->dtype)
            return kept->place.memory;
    }
    return keep_table(run, number, prepared, err);
}

static bool bind_set(struct grid_run *run, const struct node *node, struct error *err)
{
    const struct plan_set *set = &run->plan->sets[node->detail];
    struct set *prepared = set->is_prepared ? run->addresses->inputs[set->input].set : NULL;
    struct view members = prepared ? prepared->members : set->members;
    if (set->input != NO_INPUT && !prepared)
        members.data = run->addresses->inputs[set->input].data;
    void *argument = grid_run_argument(run, run->schedule->layout.sets[node->detail]);
    if (node->form != SET_TABLE)
        return list_members(run, set, &members, argument, err);

    /* A graph may outlive the set, so it fills a table of its own. */
    bool is_kept = prepared && members.n_elems > MAX_INLINE_MEMBERS &&
                   !stream_is_capturing(run->limits->stream);
    if (prepared && !is_kept && members.n_elems > MAX_CAPTURED_MEMBERS)
        return fail(err, ERR_LIMIT,
                    "a CUDA graph can capture a prepared set of at most %d members; give the "
                    "members as a tensor on the GPU",
                    MAX_CAPTURED_MEMBERS);
    bool is_on_host = set->input == NO_INPUT || prepared;
    char *slots = is_kept ? find_kept(run, node->detail, prepared, err)
                          : grid_run_allocate(run, table_bytes(set), err);
    *(struct grid_table *)argument = (struct grid_table){ (uintptr_t)slots, slot_bits(set) };
    return slots && (is_kept || fill_table(run, node->detail, &members, is_on_host, slots, err));
}

bool grid_bind_sets(struct grid_run *run, struct error *err)
{
    const struct kernel_key *key = &run->launch->key;
    for (int i = 0; i < key->n_nodes && run->plan->n_sets; i++)
        if (key->nodes[i].op == NODE_MEMBER && !bind_set(run, &key->nodes[i], err))
            return false;
    return true;
}
