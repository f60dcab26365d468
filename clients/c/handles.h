/* The daemon's handles for a client's arenas and sets, which each link must get for itself. Private
 * to libopkiln. */
#pragma once

#include "clients/c/link.h"
#include "clients/c/sets.h"

/* The first time that a link is asked for an arena or a set, it sends that to the daemon. */
bool handle_of_arena(struct link *link, uint64_t arena_id, int64_t *handle, struct error *err);
bool handle_of_set(struct link *link, const opkiln_set *set, int64_t *handle, struct error *err);

/* With the client's lock held: a count that rises whenever an arena or a set goes. */
static inline uint64_t count_dropped(const opkiln_client *client)
{
    return client->heap.n_arenas_dropped + client->n_sets_freed;
}

/* Tells the daemon to release the arenas and sets that the client has freed. */
bool handles_release_dropped(struct link *link, struct error *err);

/* Call it before a request. If the link is near the daemon's limit on sets, this releases them all,
 * and each is sent again when it is next used. */
bool handles_make_room(struct link *link, struct error *err);
