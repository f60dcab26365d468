#include "daemon/sched/user.h"

#include "base/cleanup.h"
#include "base/system.h"
#include "daemon/process/log.h"
#include "registry/store/registry.h"

#include <inttypes.h>

#define MINUTE_NS INT64_C(60000000000)

/* On the way, this frees users who have no connection or fd left. Each is kept until their minute
 * is over, since otherwise reconnecting would renew the quota of compiles. */
static struct user *find_and_prune(struct users *users, uid_t uid)
{
    for (struct user *user = LIST_FIRST(users), *next; user; user = next) {
        next = LIST_NEXT(user, link);
        if (user->uid == uid)
            return user;
        if (user->used[QUOTA_CONNECTIONS] == 0 && user->used[QUOTA_FDS] == 0 &&
            now_ns() > user->minute_ends_ns) {
            LIST_REMOVE(user, link);
            free(user);
        }
    }
    return NULL;
}

static bool charge_budget(struct budget *budget, int64_t n_bytes, struct error *err)
{
    const struct user_budget *own = CONTAINER_OF(budget, struct user_budget, budget);
    return user_charge(own->user, own->quota, n_bytes, err);
}

static void refund_budget(struct budget *budget, int64_t n_bytes)
{
    const struct user_budget *own = CONTAINER_OF(budget, struct user_budget, budget);
    user_refund(own->user, own->quota, n_bytes);
}

struct user *users_get(struct users *users, uid_t uid, const struct config *config,
                       struct error *err)
{
    bool is_admin = uid == geteuid() || uid == 0;
    if (!is_admin && (!config->is_system || uid == (uid_t)-1)) {
        error_set(err, ERR_PERMISSION, "the daemon at %s is private to uid %u, and this is uid %u",
                  config->address.sun_path, geteuid(), uid);
        return NULL;
    }
    struct user *user = find_and_prune(users, uid);
    if (user)
        return user;
    user = malloc(sizeof *user);
    if (!user) {
        (void)fail_memory(err);
        return NULL;
    }
    *user = (struct user){
        .uid = uid,
        .is_admin = is_admin,
        .registry_user = config->is_system && uid != geteuid() ? (int64_t)uid : DAEMONS_OWN_USER,
        .most = config->quotas,
        .temporaries = { { charge_budget, refund_budget }, user, QUOTA_TEMPORARY_BYTES },
        .set_tables = { { charge_budget, refund_budget }, user, QUOTA_SET_BYTES },
    };
    turn_share_init(&user->turns);
    offload_share_init(&user->offloads, is_admin);
    LIST_INSERT_HEAD(users, user, link);
    return user;
}

void users_fini(struct users *users)
{
    for (struct user *user = LIST_FIRST(users), *next; user; user = next) {
        next = LIST_NEXT(user, link);
        free(user);
    }
    LIST_INIT(users);
}

void user_keep_time(struct user *user)
{
    if (now_ns() <= user->minute_ends_ns)
        return;
    user->used[QUOTA_COMPILES] = 0;
    if (user->used[QUOTA_CONNECTIONS])
        user->minute_ends_ns = now_ns() + MINUTE_NS;
}

static int64_t limit_of(const struct user *user, enum quota quota)
{
    return user->is_admin ? INT64_MAX : user->most[quota];
}

int64_t user_room(const struct user *user, enum quota quota)
{
    return limit_of(user, quota) - user->used[quota];
}

bool user_refuse(struct user *user, enum quota quota, struct error *err)
{
    error_set(err, ERR_LIMIT, "uid %u would pass the quota '%s', of %" PRId64 " %s", user->uid,
              quotas[quota].name, user->most[quota], quotas[quota].unit);
    user->n_refusals++;
    log_line(LEVEL_WARNING, "%s", err->message);
    return false;
}

bool user_charge(struct user *user, enum quota quota, int64_t amount, struct error *err)
{
    if (quota == QUOTA_COMPILES)
        user_keep_time(user);
    int64_t used = user->used[quota];
    while (amount <= limit_of(user, quota) - used)
        if (atomic_compare_exchange_weak(&user->used[quota], &used, used + amount))
            return true;
    return user_refuse(user, quota, err);
}

bool user_check_admin(const struct user *user, const char *action, struct error *err)
{
    return user->is_admin ||
           fail(err, ERR_PERMISSION, "only the daemon's owner or root may %s, and this is uid %u",
                action, user->uid);
}
