#include "clients/c/handles.h"

#include "ops/expr/program.h"
#include "proto/interface.h"
#include "proto/tensor_json.h"
#include "json/write.h"

#include <fcntl.h>

static const struct {
    const char *field;
    const char *release;
} kinds[] = { [HELD_ARENA] = { "buffer", "ReleaseBuffer" }, [HELD_SET] = { "set", "ReleaseSet" } };

static bool find(const struct link *link, enum held kind, uint64_t id, int64_t *handle)
{
    for (int i = 0; i < link->n_registrations; i++) {
        if (link->registrations[i].kind == kind && link->registrations[i].id == id) {
            *handle = link->registrations[i].handle;
            return true;
        }
    }
    return false;
}

/* Sends the call that has been begun, with `fd` if it is not -1, and notes the handle in its reply.
 */
static bool hand_over(struct link *link, enum held kind, uint64_t id, int fd, int64_t *handle,
                      struct error *err)
{
    struct registration *registrations =
        reallocarray(link->registrations, (size_t)link->n_registrations + 1, sizeof *registrations);
    if (!registrations) {
        close_fd(&fd);
        return fail_memory(err);
    }
    link->registrations = registrations;
    AUTO(reply_fini) struct reply reply = NO_REPLY;
    if (!link_send(link, fd, false, err) || !link_receive(link, &reply, err) ||
        !json_get_int(reply.parameters, kinds[kind].field, REQUIRED, handle, err))
        return false;
    registrations[link->n_registrations++] = (struct registration){ kind, id, *handle };
    return true;
}

bool handle_of_arena(struct link *link, uint64_t arena_id, int64_t *handle, struct error *err)
{
    if (find(link, HELD_ARENA, arena_id, handle))
        return true;
    opkiln_client *client = link->client;
    pthread_mutex_lock(&client->lock);
    int fd = fcntl(shared_arena_fd(&client->heap, arena_id), F_DUPFD_CLOEXEC, 0);
    pthread_mutex_unlock(&client->lock);
    if (fd < 0)
        return fail_errno(err, "share a tensor's memory");
    link_begin(link, "RegisterBuffer");
    return hand_over(link, HELD_ARENA, arena_id, fd, handle, err);
}

/* The members pass through shared memory, and the daemon keeps a copy. A set cannot simply live
 * there: a forked child would see its parent free it. */
bool handle_of_set(struct link *link, const opkiln_set *set, int64_t *handle, struct error *err)
{
    if (find(link, HELD_SET, set->id, handle))
        return true;
    opkiln_client *client = link->client;
    struct view members = set->set.members;
    struct shared_place place = { 0 };
    size_t size = (size_t)view_dense_bytes(&members);
    void *copy = NULL;
    pthread_mutex_lock(&client->lock);
    bool ok = shared_alloc(&client->heap, size, &copy, err);
    members.data = copy;
    ok = ok && shared_locate(&client->heap, &members, &place, err);
    pthread_mutex_unlock(&client->lock);

    int64_t buffer = NO_BUFFER;
    if (ok && (size == 0 || handle_of_arena(link, place.arena_id, &buffer, err))) {
        memcpy(copy, set->members, size);
        struct text *call = link_begin(link, "PrepareSet");
        if (size == 0)
            tensor_write_inline(call, "members", &members);
        else
            tensor_write(call, "members", &members, buffer, place.offset);
        ok = hand_over(link, HELD_SET, set->id, -1, handle, err);
    } else {
        ok = false;
    }

    struct error cannot_fail;
    pthread_mutex_lock(&client->lock);
    if (copy)
        shared_free(&client->heap, copy, &cannot_fail);
    pthread_mutex_unlock(&client->lock);
    return ok;
}

static bool release(struct link *link, bool keeps_sets, struct error *err)
{
    opkiln_client *client = link->client;
    AUTO(reply_fini) struct reply reply = NO_REPLY;
    for (int i = link->n_registrations - 1; i >= 0; i--) {
        struct registration held = link->registrations[i];
        pthread_mutex_lock(&client->lock);
        bool is_live = held.kind == HELD_SET ? keeps_sets && sets_contain(client, held.id)
                                             : shared_arena_fd(&client->heap, held.id) >= 0;
        pthread_mutex_unlock(&client->lock);
        if (is_live)
            continue;
        link->registrations[i] = link->registrations[--link->n_registrations];
        json_put_int(link_begin(link, kinds[held.kind].release), kinds[held.kind].field,
                     held.handle);
        if (!link_call(link, &reply, err))
            return false;
    }
    return true;
}

bool handles_release_dropped(struct link *link, struct error *err)
{
    return release(link, true, err);
}

bool handles_make_room(struct link *link, struct error *err)
{
    return link->n_registrations + MAX_INPUTS <= MAX_PREPARED_SETS || release(link, false, err);
}
