/* The kernel cache's methods: handing out an image, listing and clearing. */
#include "daemon/methods.h"

#include "base/system.h"
#include "proto/base64.h"

#include <inttypes.h>

struct image_call {
    struct call *call;
    struct jit_waiter waiter;
};

static void on_kernel(struct jit_waiter *waiter, struct kernel *kernel, const struct error *err)
{
    AUTO_FREE struct image_call *pending = CONTAINER_OF(waiter, struct image_call, waiter);
    struct error failure;
    int fd = kernel
                 ? memfd_new_constant("opkiln-kernel", kernel->image, kernel->image->size, &failure)
                 : -1;
    if (fd < 0) {
        call_fail(pending->call, kernel ? &failure : err);
        return;
    }
    call_reply(pending->call);
    call_finish_with_fd(pending->call, fd);
}

bool method_get_image(struct call *call, struct error *err)
{
    int64_t abi = 0;
    const char *encoded = "";
    if (!json_get_int(call->parameters, "abi", REQUIRED, &abi, err) ||
        !json_get_string(call->parameters, "key", REQUIRED, &encoded, err))
        return false;
    if (abi != LAUNCH_ABI)
        return fail(err, ERR_VERSION,
                    "the client has launch ABI %" PRId64
                    " and the daemon has %d; run `opkiln stop`, "
                    "or give this client its own OPKILN_SOCKET and OPKILN_STATE_DIR",
                    abi, LAUNCH_ABI);

    AUTO_TEXT struct text bytes = { 0 };
    struct kernel_key key;
    if (!base64_decode(&bytes, encoded, err) || !key_decode(&key, bytes.data, bytes.size, err))
        return false;
    key.target = call->connection->target;

    struct image_call *pending = malloc(sizeof *pending);
    if (!pending)
        return fail_memory(err);
    *pending = (struct image_call){ .call = call, .waiter.done = on_kernel };
    jit_get(&call->connection->server->jit, &key, &pending->waiter);
    return true;
}

/* A call that the disk thread works on. */
struct cache_call {
    struct call *call;
    struct disk_task task;
    bool ok;
    struct error err;
    int64_t n_entries; /* listed on this page, or removed */
    int64_t page_size;
    int64_t last_id;
    struct text page;
};

static bool submit(struct call *call, struct disk_task task, struct error *err)
{
    struct cache_call *pending = calloc(1, sizeof *pending);
    if (!pending)
        return fail_memory(err);
    pending->call = call;
    pending->task = task;
    pending->page_size = call->wants_more ? PAGE_ITEMS : INT64_MAX;
    disk_submit(&call->connection->server->jit.disk, &pending->task);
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
    json_put_bool(page, "usable", entry->is_usable);
    json_end(page, '}');
    pending->last_id = entry->id;
    pending->n_entries++;
}

static void read_page(struct disk_task *task, void *cache)
{
    struct cache_call *pending = CONTAINER_OF(task, struct cache_call, task);
    pending->n_entries = 0;
    text_set_size(&pending->page, 0);
    json_begin(&pending->page, NULL, '[');
    pending->ok =
        cache_list(cache, pending->last_id, pending->page_size, put_entry, pending, &pending->err);
    json_end(&pending->page, ']');
    if (pending->page.failed)
        pending->ok = fail_memory(&pending->err);
}

static void on_page(struct disk_task *task)
{
    struct cache_call *pending = CONTAINER_OF(task, struct cache_call, task);
    struct connection *connection = pending->call->connection;
    if (pending->ok)
        json_put_raw(call_reply(pending->call), "kernels", pending->page.data);
    if (!pending->ok || pending->n_entries < pending->page_size) {
        finish(pending);
        return;
    }
    call_continue(pending->call);
    disk_submit(&connection->server->jit.disk, task);
    connection_advance(connection);
}

bool method_list_cache(struct call *call, struct error *err)
{
    return submit(call, (struct disk_task){ .run = read_page, .done = on_page }, err);
}

static void clear(struct disk_task *task, void *cache)
{
    struct cache_call *pending = CONTAINER_OF(task, struct cache_call, task);
    pending->ok = cache_clear(cache, &pending->n_entries, &pending->err);
}

static void on_cleared(struct disk_task *task)
{
    struct cache_call *pending = CONTAINER_OF(task, struct cache_call, task);
    kernel_table_clear(&pending->call->connection->server->jit.memory);
    if (pending->ok)
        json_put_int(call_reply(pending->call), "removed", pending->n_entries);
    finish(pending);
}

bool method_clear_cache(struct call *call, struct error *err)
{
    return submit(call, (struct disk_task){ .run = clear, .done = on_cleared }, err);
}
