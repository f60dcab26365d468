/* Shares out the loop's time: equally between users, and within a user between connections. A user
 * who has had a slice of time waits until the loop has looked at every socket again. Loop thread.
 */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>
#include <uv.h>

/* A connection's place in line. Zero-initialise it. */
struct turn {
    void (*take)(struct turn *turn);
    bool is_waiting;
    TAILQ_ENTRY(turn) link;
};

/* One user's slice of time, and their connections that wait for the next. */
struct turn_share {
    int64_t spent_ns; /* of the current slice */
    TAILQ_HEAD(, turn) waiting;
    TAILQ_ENTRY(turn_share) link;
};

struct turns {
    uv_idle_t idle;
    TAILQ_HEAD(, turn_share) shares; /* those with someone waiting */
    int n_shares;
};

void turns_init(struct turns *turns, uv_loop_t *loop);
void turn_share_init(struct turn_share *share);

static inline bool turn_share_has_time(const struct turn_share *share)
{
    enum { SLICE_NS = 250000 };
    return share->spent_ns < SLICE_NS;
}

/* Joins the line, or leaves it. Each does nothing if that is so already. */
void turn_wait(struct turns *turns, struct turn_share *share, struct turn *turn);
void turn_cancel(struct turns *turns, struct turn_share *share, struct turn *turn);
