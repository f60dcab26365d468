/* The methods that get a kernel without running it: for a client to map, or for the cache. */
#include "daemon/methods/methods.h"

#include "base/base64.h"
#include "base/system.h"
#include "daemon/methods/served_request.h"

#include <inttypes.h>

struct image_call {
    struct call *call;
    struct jit_waiter waiter;
    uint32_t abi; /* the client's */
};

/* Every ABI that is served has the same images, but a client checks for its own number. */
static int copy_image(const struct image_header *image, uint32_t abi, struct error *err)
{
    AUTO_FREE struct image_header *copy = malloc(image->size);
    if (!copy) {
        (void)fail_memory(err);
        return -1;
    }
    memcpy(copy, image, image->size);
    copy->abi = abi;
    return memfd_new_constant("opkiln-kernel", copy, copy->size, err);
}

static void on_kernel(struct jit_waiter *waiter, struct kernel *kernel, const struct error *err)
{
    AUTO_FREE struct image_call *pending = CONTAINER_OF(waiter, struct image_call, waiter);
    struct error failure;
    int fd = kernel ? copy_image(kernel->image, pending->abi, &failure) : -1;
    if (fd < 0) {
        call_fail(pending->call, kernel ? &failure : err);
        return;
    }
    call_reply(pending->call);
    call_finish_with_fd(pending->call, fd);
}

bool method_get_image(struct call *call, struct error *err)
{
    call->times = &service_of(call)->image_times;
    int64_t abi = 0;
    const char *encoded = "";
    if (!json_get_int(call->parameters, "abi", REQUIRED, &abi, err) ||
        !json_get_string(call->parameters, "key", REQUIRED, &encoded, err))
        return false;
    if (abi < OLDEST_LAUNCH_ABI || abi > LAUNCH_ABI)
        return fail(err, ERR_VERSION,
                    "the client has launch ABI %" PRId64
                    " and the daemon has %d; run `opkiln stop`, "
                    "or give this client its own OPKILN_SOCKET and OPKILN_STATE_DIR",
                    abi, LAUNCH_ABI);

    AUTO_TEXT struct text bytes = { 0 };
    struct kernel_key key;
    if (!base64_decode(&bytes, encoded, err) ||
        !(abi == 2 ? key_decode_abi_2 : key_decode)(&key, bytes.data, bytes.size, err))
        return false;
    key.target = call->connection->target;

    struct image_call *pending = malloc(sizeof *pending);
    if (!pending)
        return fail_memory(err);
    *pending = (struct image_call){ call, { on_kernel, call->connection->user }, (uint32_t)abi };
    jit_get(&service_of(call)->jit, &key, &pending->waiter);
    return true;
}

struct warm_call {
    struct call *call;
    struct jit_waiter waiter;
    struct kernel *kernel;
    struct disk_task task;
    bool ok;
    struct error err;
};

static void keep(struct disk_task *task, void *cache)
{
    struct warm_call *pending = CONTAINER_OF(task, struct warm_call, task);
    pending->ok = jit_keep_on_disk(cache, pending->kernel, &pending->err);
}

static void on_kept(struct disk_task *task)
{
    AUTO_FREE struct warm_call *pending = CONTAINER_OF(task, struct warm_call, task);
    kernel_unref(pending->kernel);
    if (!pending->ok) {
        error_prefix(&pending->err, "the kernel cannot be kept: ");
        call_fail(pending->call, &pending->err);
        return;
    }
    json_put_bool(call_reply(pending->call), "compiled", pending->waiter.has_compiled);
    call_finish(pending->call);
}

static void on_warmed(struct jit_waiter *waiter, struct kernel *kernel, const struct error *err)
{
    struct warm_call *pending = CONTAINER_OF(waiter, struct warm_call, waiter);
    struct connection *connection = pending->call->connection;
    if (!kernel) {
        call_fail(pending->call, err);
        free(pending);
        return;
    }
    pending->kernel = kernel_ref(kernel);
    pending->task = (struct disk_task){ keep, on_kept };
    disk_submit(&service_of(pending->call)->jit.disk, &pending->task, connection->user->uid);
}

bool method_warm(struct call *call, struct error *err)
{
    AUTO(served_request_fini) struct served_request served;
    if (!served_request_init(&served, call, DESCRIPTIONS_ONLY, err))
        return false;
    if (plan_is_empty(&served.plan)) {
        json_put_bool(call_reply(call), "compiled", false);
        call_finish(call);
        return true;
    }
    struct warm_call *pending = malloc(sizeof *pending);
    if (!pending)
        return fail_memory(err);
    *pending = (struct warm_call){ call, { on_warmed, call->connection->user } };
    jit_get(&service_of(call)->jit, &served.launch.key, &pending->waiter);
    return true;
}
