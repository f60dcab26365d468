/* A user is the uid that SO_PEERCRED gives for a connection. This keeps their quotas and their
 * shares of the daemon's time, across all of their connections. Loop thread, but for the budgets.
 */
#pragma once

#include "daemon/process/config.h"
#include "daemon/sched/offload.h"
#include "daemon/sched/turns.h"
#include "runtime/budget.h"

#include <stdatomic.h>

/* One of a user's quotas, for a run to charge from its own threads. */
struct user_budget {
    struct budget budget;
    struct user *user;
    enum quota quota;
};

struct user {
    LIST_ENTRY(user) link;
    uid_t uid;
    bool is_admin; /* the daemon's owner, or root: they may do anything, and have no quotas */
    int64_t registry_user; /* as registry_set_user() takes it */
    const int64_t *most;   /* the limit of each quota */
    _Atomic int64_t used[N_QUOTAS];
    _Atomic int64_t n_refusals;
    struct user_budget temporaries, set_tables;
    int64_t minute_ends_ns; /* when the count of compiles starts again */
    struct turn_share turns;
    struct offload_share offloads;
};

LIST_HEAD(users, user);

/* The uid's user, who lasts for as long as a connection or an fd is charged to them. NULL on
 * failure. */
struct user *users_get(struct users *users, uid_t uid, const struct config *config,
                       struct error *err);
void users_fini(struct users *users);

/* Starts the count of compiles again, if its minute is over. */
void user_keep_time(struct user *user);

/* How much more the user may be charged. */
int64_t user_room(const struct user *user, enum quota quota);

/* Sets `err` to say that the quota is used up, and logs and counts the refusal. False. */
bool user_refuse(struct user *user, enum quota quota, struct error *err);

/* Adds to what the user has, unless that would pass the quota. */
bool user_charge(struct user *user, enum quota quota, int64_t amount, struct error *err);

static inline void user_refund(struct user *user, enum quota quota, int64_t amount)
{
    user->used[quota] -= amount;
}

/* `action` is as in "stop the daemon". */
bool user_check_admin(const struct user *user, const char *action, struct error *err);
