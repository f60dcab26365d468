/* The methods that get a kernel without running it: for a client to map, or for the cache. */
#include "daemon/methods/methods.h"

#include "base/base64.h"
#include "base/system.h"
#include "daemon/methods/served_request.h"
#include "proto/interface.h"

#include <inttypes.h>

struct image_call {
    struct call *call;
    struct gather gather; /* the key that was asked for, and the later ones */
    uint32_t abi;         /* the client's */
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

static void on_kernels(struct gather *gather, const struct error *err)
{
    AUTO_FREE struct image_call *pending = CONTAINER_OF(gather, struct image_call, gather);
    struct error failure;
    int fd = err ? -1 : copy_image(gather->items[0].kernel->image, pending->abi, &failure);
    gather_fini(gather);
    if (fd < 0) {
        call_fail(pending->call, err ?: &failure);
        return;
    }
    call_reply(pending->call);
    call_finish_with_fd(pending->call, fd, MESSAGE_HAS_FD);
}

static bool read_key(const struct call *call, int64_t abi, const char *encoded,
                     struct kernel_key *key, struct error *err)
{
    AUTO_TEXT struct text bytes = { 0 };
    if (!encoded)
        return fail(err, ERR_ARGUMENT, "each of 'later' must be a string");
    if (!base64_decode(&bytes, encoded, err) ||
        !(abi == 2 ? key_decode_abi_2 : key_decode)(key, bytes.data, bytes.size, err))
        return false;
    if (target_backend(key->target) == BACKEND_CPU)
        key->target = call->connection->target;
    return true;
}

bool method_get_image(struct call *call, struct error *err)
{
    call->times = &service_of(call)->image_times;
    int64_t abi = 0;
    const char *encoded = "";
    const cJSON *later = NULL;
    if (!json_get_int(call->parameters, "abi", REQUIRED, &abi, err) ||
        !json_get_string(call->parameters, "key", REQUIRED, &encoded, err) ||
        !json_get_array(call->parameters, "later", OPTIONAL, &later, err))
        return false;
    if (abi < OLDEST_LAUNCH_ABI || abi > LAUNCH_ABI)
        return fail(err, ERR_VERSION,
                    "the client has launch ABI %" PRId64
                    " and the daemon has %d; run `opkiln stop`, "
                    "or give this client its own OPKILN_SOCKET and OPKILN_STATE_DIR",
                    abi, LAUNCH_ABI);

    int n = 1 + cJSON_GetArraySize(later);
    struct kernel_key keys[1 + MAX_LATER_KEYS];
    if (n > COUNT_OF(keys))
        return fail(err, ERR_LIMIT, "'later' has at most %d keys", MAX_LATER_KEYS);
    for (int i = 0; i < n; i++)
        if (!read_key(call, abi,
                      i ? cJSON_GetStringValue(cJSON_GetArrayItem(later, i - 1)) : encoded,
                      &keys[i], err))
            return false;

    struct image_call *pending = malloc(sizeof *pending);
    if (!pending || !gather_init(&pending->gather, n, on_kernels, err)) {
        free(pending);
        return fail_memory(err);
    }
    pending->call = call;
    pending->abi = (uint32_t)abi;
    struct jit *jit = &service_of(call)->jit;
    struct user *user = call->connection->user;
    for (int i = 0; i < n; i++)
        gather_add(&pending->gather, jit, &keys[i], user);
    return true;
}

struct warm_call {
    struct call *call;
    struct served_request served;
    struct gather gather;
    struct disk_task task;
    bool ok;
    struct error err;
};

static void end_warming(struct warm_call *pending, const struct error *err)
{
    struct call *call = pending->call;
    if (err)
        call_error(call, err);
    else
        json_put_bool(call_reply(call), "compiled", pending->gather.has_compiled);
    gather_fini(&pending->gather);
    served_request_fini(&pending->served);
    free(pending);
    call_finish(call);
}

static void keep(struct disk_task *task, void *cache)
{
    struct warm_call *pending = CONTAINER_OF(task, struct warm_call, task);
    pending->ok = true;
    for (int i = 0; pending->ok && i < pending->gather.n; i++) {
        const struct kernel *kernel = pending->gather.items[i].kernel;
        pending->ok = !kernel || jit_keep_on_disk(cache, kernel, &pending->err);
    }
}

static void on_kept(struct disk_task *task)
{
    struct warm_call *pending = CONTAINER_OF(task, struct warm_call, task);
    if (!pending->ok)
        error_prefix(&pending->err, "the kernel cannot be kept: ");
    end_warming(pending, pending->ok ? NULL : &pending->err);
}

static void on_warmed(struct gather *gather, const struct error *err)
{
    struct warm_call *pending = CONTAINER_OF(gather, struct warm_call, gather);
    if (err) {
        end_warming(pending, err);
        return;
    }
    pending->task = (struct disk_task){ keep, on_kept };
    disk_submit(&service_of(pending->call)->jit.disk, &pending->task, pending->served.user->uid);
}

bool method_warm(struct call *call, struct error *err)
{
    struct warm_call *pending = malloc(sizeof *pending);
    if (!pending)
        return fail_memory(err);
    pending->call = call;
    if (!served_request_init(&pending->served, call, DESCRIPTIONS_ONLY, err) ||
        !gather_init(&pending->gather, pending->served.launches.n, on_warmed, err)) {
        served_request_fini(&pending->served);
        free(pending);
        return false;
    }
    served_gather(&pending->served, &service_of(call)->jit, &pending->gather);
    return true;
}
