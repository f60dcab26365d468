#include "daemon/sched/fair_queue.h"

#include <stddef.h>

void fair_queue_init(struct fair_queue *queue)
{
    TAILQ_INIT(&queue->items);
    queue->round = 0;
}

/* Each user has at most one item in a round. A new item goes at the end of the round that follows
 * its user's last item. */
void fair_queue_add(struct fair_queue *queue, struct fair_item *item, uid_t uid)
{
    struct fair_item *before = TAILQ_LAST(&queue->items, fair_items);
    while (before && before->uid != uid)
        before = TAILQ_PREV(before, fair_items, link);
    item->uid = uid;
    item->round = (before ? before->round : queue->round) + 1;

    struct fair_item *after = before ? before : TAILQ_FIRST(&queue->items);
    while (after && after->round <= item->round)
        after = TAILQ_NEXT(after, link);
    if (after)
        TAILQ_INSERT_BEFORE(after, item, link);
    else
        TAILQ_INSERT_TAIL(&queue->items, item, link);
}

struct fair_item *fair_queue_take(struct fair_queue *queue)
{
    struct fair_item *item = TAILQ_FIRST(&queue->items);
    if (item) {
        TAILQ_REMOVE(&queue->items, item, link);
        queue->round = item->round;
    }
    return item;
}
