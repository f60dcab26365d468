/* A queue in which users take turns. A user's items keep their order, and however many there are,
 * only one of them goes ahead of another user's next item. One thread at a time. */
#pragma once

#include <stdint.h>
#include <sys/queue.h>
#include <sys/types.h>

struct fair_item {
    uid_t uid;
    uint64_t round;
    TAILQ_ENTRY(fair_item) link;
};

struct fair_queue {
    TAILQ_HEAD(fair_items, fair_item) items; /* by round */
    uint64_t round;                          /* of the last item taken */
};

void fair_queue_init(struct fair_queue *queue);
void fair_queue_add(struct fair_queue *queue, struct fair_item *item, uid_t uid);

/* The next item, or NULL. fair_queue_take() also removes it. */
static inline struct fair_item *fair_queue_first(const struct fair_queue *queue)
{
    return TAILQ_FIRST(&queue->items);
}

struct fair_item *fair_queue_take(struct fair_queue *queue);
