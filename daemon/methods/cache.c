/* The methods that look at the kernel cache, or clear it. */
#include "daemon/methods/methods.h"

#include <inttypes.h>

/* A call that the cache's thread answers. */
struct cache_call {
    struct call *call;
    struct disk_task task;
    struct pager pager;
    bool ok; /* so far */
    struct error err;
    int64_t n_entries; /* listed on this page, or removed */
    int64_t page_size;
    int64_t last_id;
    struct text page;
    /* Compiles the last entry again for its IR and assembly. The key is NULL if another toolchain
     * made the entry. */
    struct compile_task listing;
    struct kernel_key key;
};

static void submit(struct cache_call *pending)
{
    struct connection *connection = pending->call->connection;
    disk_submit(&service_of(pending->call)->jit.disk, &pending->task, connection->user->uid);
}

static void resume(struct pager *pager, const struct error *err)
{
    struct cache_call *pending = CONTAINER_OF(pager, struct cache_call, pager);
    pending->ok = !err;
    if (err)
        pending->err = *err;
    submit(pending);
}

static bool start(struct call *call, struct disk_task task, int64_t after, int64_t page_size,
                  struct error *err)
{
    struct cache_call *pending = malloc(sizeof *pending);
    if (!pending)
        return fail_memory(err);
    *pending = (struct cache_call){
        call, task, { resume }, .ok = true, .page_size = page_size, .last_id = after
    };
    submit(pending);
    return true;
}

static void finish(struct cache_call *pending)
{
    if (pending->ok)
        call_finish(pending->call);
    else
        call_fail(pending->call, &pending->err);
    text_fini(&pending->page);
    free(pending);
}

static void put_entry(void *context, const struct cache_entry *entry)
{
    struct cache_call *pending = context;
    struct text *page = &pending->page;
    json_begin(page, NULL, '{');
    json_put_int(page, "id", entry->id);
    json_put_string(page, "kernel", entry->description);
    json_put_string(page, "cpu", entry->cpu);
    json_put_string(page, "isa", entry->isa);
    json_put_int(page, "bytes", entry->size);
    json_put_int(page, "compile_us", entry->compile_us);
    json_put_string(page, "created", entry->created);
    json_put_string(page, "used", entry->used);
    json_put_bool(page, "usable", entry->key != NULL);
    json_end(page, '}');
    pending->last_id = entry->id;
    pending->n_entries++;
    pending->listing.key =
        entry->key ? memcpy(&pending->key, entry->key, key_size(entry->key)) : NULL;
}

/* Writes the next entries to `page`, as the items of an array. */
static void read_page(struct disk_task *task, void *cache)
{
    struct cache_call *pending = CONTAINER_OF(task, struct cache_call, task);
    pending->n_entries = 0;
    text_set_size(&pending->page, 0);
    pending->ok = pending->ok &&
                  cache_list(cache, pending->last_id, pending->page_size, put_entry, pending,
                             &pending->err) &&
                  (!pending->page.failed || fail_memory(&pending->err));
}

static void on_page(struct disk_task *task)
{
    struct cache_call *pending = CONTAINER_OF(task, struct cache_call, task);
    if (pending->ok)
        json_put_items(call_reply(pending->call), "kernels", &pending->page);
    if (pending->ok && pending->n_entries == pending->page_size)
        call_continue(pending->call, &pending->pager);
    else
        finish(pending);
}

bool method_list_cache(struct call *call, struct error *err)
{
    uses_flush(&service_of(call)->jit.uses, call->connection->user->uid);
    return start(call, (struct disk_task){ read_page, on_page }, 0,
                 call->wants_more ? PAGE_ITEMS : INT64_MAX, err);
}

static void on_listed(struct compile_task *task, const struct compiled *result,
                      const struct error *err)
{
    struct cache_call *pending = CONTAINER_OF(task, struct cache_call, listing);
    if (err) {
        pending->ok = false;
        pending->err = *err;
    } else {
        struct text *reply = call_reply(pending->call);
        json_put_raw(reply, "kernel", pending->page.data);
        if (result)
            put_listing(reply, result);
    }
    finish(pending);
}

static void on_entry(struct disk_task *task)
{
    struct cache_call *pending = CONTAINER_OF(task, struct cache_call, task);
    struct connection *connection = pending->call->connection;
    int64_t id = 0;
    pending->ok = pending->ok &&
                  json_get_int(pending->call->parameters, "id", REQUIRED, &id, &pending->err) &&
                  ((pending->n_entries && pending->last_id == id) ||
                   fail(&pending->err, ERR_ARGUMENT, "the cache has no kernel %" PRId64, id)) &&
                  user_charge(connection->user, QUOTA_COMPILES, 1, &pending->err);
    pending->listing.wants_listing = true;
    pending->listing.done = on_listed;
    if (!pending->ok)
        finish(pending);
    else if (pending->listing.key)
        workers_submit(&service_of(pending->call)->jit.workers, &pending->listing,
                       connection->user->uid);
    else
        on_listed(&pending->listing, NULL, NULL);
}

bool method_get_cached_kernel(struct call *call, struct error *err)
{
    int64_t id = 0;
    uses_flush(&service_of(call)->jit.uses, call->connection->user->uid);
    return json_get_int(call->parameters, "id", REQUIRED, &id, err) &&
           start(call, (struct disk_task){ read_page, on_entry }, id - 1, 1, err);
}

static void clear(struct disk_task *task, void *cache)
{
    struct cache_call *pending = CONTAINER_OF(task, struct cache_call, task);
    pending->ok = cache_clear(cache, &pending->n_entries, &pending->err);
}

static void on_cleared(struct disk_task *task)
{
    struct cache_call *pending = CONTAINER_OF(task, struct cache_call, task);
    struct connection *connection = pending->call->connection;
    /* The batch of uses holds references to kernels too. */
    uses_flush(&service_of(pending->call)->jit.uses, connection->user->uid);
    kernel_table_clear(&service_of(pending->call)->jit.memory);
    if (pending->ok)
        json_put_int(call_reply(pending->call), "removed", pending->n_entries);
    finish(pending);
}

bool method_clear_cache(struct call *call, struct error *err)
{
    return user_check_admin(call->connection->user, "clear the cache", err) &&
           start(call, (struct disk_task){ clear, on_cleared }, 0, 0, err);
}
