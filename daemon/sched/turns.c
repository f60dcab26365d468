#include "daemon/sched/turns.h"

static void give_slice(struct turns *turns, struct turn_share *share)
{
    TAILQ_REMOVE(&turns->shares, share, link);
    TAILQ_INSERT_TAIL(&turns->shares, share, link);
    share->spent_ns = 0;
    for (struct turn *turn; turn_share_has_time(share) && (turn = TAILQ_FIRST(&share->waiting));) {
        turn_cancel(turns, share, turn);
        turn->take(turn);
    }
}

static void on_idle(uv_idle_t *idle)
{
    struct turns *turns = idle->data;
    for (int n = turns->n_shares; n > 0 && turns->n_shares > 0; n--)
        give_slice(turns, TAILQ_FIRST(&turns->shares));
}

void turns_init(struct turns *turns, uv_loop_t *loop)
{
    TAILQ_INIT(&turns->shares);
    turns->n_shares = 0;
    uv_idle_init(loop, &turns->idle);
    turns->idle.data = turns;
}

void turn_share_init(struct turn_share *share)
{
    share->spent_ns = 0;
    TAILQ_INIT(&share->waiting);
}

void turn_wait(struct turns *turns, struct turn_share *share, struct turn *turn)
{
    if (turn->is_waiting)
        return;
    if (TAILQ_EMPTY(&share->waiting)) {
        TAILQ_INSERT_TAIL(&turns->shares, share, link);
        turns->n_shares++;
        uv_idle_start(&turns->idle, on_idle);
    }
    TAILQ_INSERT_TAIL(&share->waiting, turn, link);
    turn->is_waiting = true;
}

void turn_cancel(struct turns *turns, struct turn_share *share, struct turn *turn)
{
    if (!turn->is_waiting)
        return;
    turn->is_waiting = false;
    TAILQ_REMOVE(&share->waiting, turn, link);
    if (!TAILQ_EMPTY(&share->waiting))
        return;
    TAILQ_REMOVE(&turns->shares, share, link);
    if (--turns->n_shares == 0)
        uv_idle_stop(&turns->idle);
}
