/* The daemon's handles for a client's arenas and sets, which each link must get for itself. Private
 * to libopkiln. */
#pragma once

#include "clients/c/link.h"
#include "clients/c/sets.h"

/* Each hands its object over, the first time that the link meets it. */
bool handle_of_arena(struct link *link, uint64_t arena_id, int64_t *handle, struct error *err);
bool handle_of_set(struct link *link, const opkiln_set *set, int64_t *handle, struct error *err);

/* With the client's lock held: a count that rises whenever an arena or a set goes. */
static inline uint64_t count_dropped(const opkiln_client *client)
{
    return client->heap.n_arenas_dropped + client->n_sets_freed;
}

/* Has the daemon let go of those that are gone. */
bool handles_release_dropped(struct link *link, struct error *err);

/* Before a request: if the link has nearly all the sets that the daemon allows, it starts afresh.
 */
bool handles_make_room(struct link *link, struct error *err);
