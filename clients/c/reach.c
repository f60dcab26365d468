#include "clients/c/reach.h"

#include "base/system.h"
#include "base/text.h"
#include "clients/c/autostart.h"
#include "proto/state_folder.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

bool reach_init(struct reach *reach, const char *socket, bool may_start, int timeout_ms,
                struct error *err)
{
    *reach = (struct reach){ .is_named = address_named(socket) != NULL,
                             .may_start = may_start,
                             .timeout_ms = timeout_ms };
    if (getentropy(reach->nonce, sizeof reach->nonce) < 0)
        return fail_errno(err, "get random bytes");
    return address_find(socket, &reach->address, err) || !reach->is_named;
}

/* The name changes with the uid, since a process that gives up root cannot use root's daemon. */
static struct sockaddr_un abstract_address(const struct reach *reach, bool is_private)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof address.sun_path, "@opkiln-%s%u-%016" PRIx64,
             is_private ? "private-" : "", geteuid(), reach->nonce[is_private]);
    return address;
}

/* As address_connect(), which waits while the daemon's queue of connections is full. If that is
 * interrupted, errno is EINTR. */
static int connect_patiently(const struct reach *reach, struct attempt *attempt, struct error *err)
{
    int64_t now = now_ns(), deadline_ns = now + reach->timeout_ms * INT64_C(1000000);
    for (;;) {
        int fd = address_connect(&attempt->address, interrupt_next_wait_ms(deadline_ns - now));
        now = now_ns();
        if (fd >= 0 || errno != EAGAIN || now >= deadline_ns)
            return fd;
        if (!interrupt_may_continue(attempt->interrupt, err)) {
            errno = EINTR;
            return -1;
        }
    }
}

enum outcome {
    CONNECTED,
    ABSENT,   /* nothing listens there */
    UNUSABLE, /* no daemon of ours can be there */
    FAILED    /* for a cause that another place would not cure */
};

/* Another user's daemon would be sent our tensors. Anyone may be first at a default socket under
 * /tmp, or take an abstract name once its daemon has gone. */
static bool may_be_anothers(const struct reach *reach, const struct sockaddr_un *address)
{
    return (reach->is_named && !address_is_abstract(address)) || address_is_from_root(address);
}

static enum outcome try_at(const struct reach *reach, struct sockaddr_un address,
                           struct attempt *attempt, struct error *err)
{
    attempt->address = address;
    if (!*address.sun_path) {
        error_set(err, ERR_UNAVAILABLE, "the path in XDG_RUNTIME_DIR is too long for a socket");
        return UNUSABLE;
    }
    if (!address_check_folder(&address, err))
        return UNUSABLE;
    attempt->socket = connect_patiently(reach, attempt, err);
    if (attempt->socket >= 0) {
        uid_t owner = socket_peer(attempt->socket).uid;
        if (owner == geteuid() || may_be_anothers(reach, &address))
            return CONNECTED;
        close_fd(&attempt->socket);
        error_set(err, ERR_PERMISSION, "the daemon at %s belongs to uid %u", address.sun_path,
                  owner);
        return UNUSABLE;
    }
    if (errno == EINTR)
        return FAILED;
    if (errno == EAGAIN) {
        error_set(err, ERR_TIMEOUT, "the daemon at %s took no connection within %d ms",
                  address.sun_path, reach->timeout_ms);
        return FAILED;
    }
    if (errno == ENOENT || errno == ECONNREFUSED) {
        error_set(err, ERR_UNAVAILABLE, "no daemon is listening at %s", address.sun_path);
        return ABSENT;
    }
    error_set_errno(err, "connect to %s", address.sun_path);
    if (err->code == ERR_SYSTEM)
        err->code = ERR_UNAVAILABLE;
    return err->code == ERR_MEMORY ? FAILED : UNUSABLE;
}

/* The daemon that holds our state folder, if it is this user's. */
static bool try_holder(const struct reach *reach, struct attempt *attempt)
{
    struct holder holder;
    struct error unused;
    if (!holder_find(&holder) || try_at(reach, holder.address, attempt, &unused) != CONNECTED)
        return false;
    if (socket_peer(attempt->socket).uid != geteuid())
        close_fd(&attempt->socket);
    return attempt->socket >= 0;
}

static enum outcome start_at(const struct reach *reach, struct sockaddr_un address, bool is_private,
                             struct attempt *attempt, struct error *err)
{
    struct error refusal = { STATUS_OK };
    if (!autostart(&address, is_private, reach->timeout_ms, attempt->interrupt, &refusal, err))
        return FAILED;
    enum outcome outcome = try_at(reach, address, attempt, err);
    if (outcome == CONNECTED || outcome == FAILED)
        return outcome;
    if (!is_private && try_holder(reach, attempt)) /* it won a race from another socket */
        return CONNECTED;
    if (refusal.code != STATUS_OK) {
        *err = refusal;
        return UNUSABLE;
    }
    attempt->is_lost = true;
    return FAILED;
}

static void announce(const char *reason)
{
    static atomic_flag has_announced = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&has_announced))
        return;
    char shown[4 * sizeof(struct error)];
    string_show(shown, reason);
    fprintf(stderr, "opkiln: using a private daemon, which keeps nothing, because %s\n", shown);
}

bool reach_private_daemon(struct reach *reach, const char *reason, struct attempt *attempt,
                          struct error *err)
{
    struct sockaddr_un address = abstract_address(reach, true);
    enum outcome outcome = try_at(reach, address, attempt, err);
    if (outcome == ABSENT)
        outcome = start_at(reach, address, true, attempt, err);
    if (outcome == CONNECTED)
        announce(reason);
    return outcome == CONNECTED;
}

/* `err` comes with the cause of the outcome at the client's own socket. */
static bool start_daemon(struct reach *reach, enum outcome outcome, struct attempt *attempt,
                         struct error *err)
{
    if (outcome == ABSENT)
        outcome = start_at(reach, reach->address, false, attempt, err);
    struct error cause = *err;
    if (outcome == UNUSABLE && !reach->is_named)
        outcome = start_at(reach, abstract_address(reach, false), false, attempt, err);
    reach->is_private = outcome == UNUSABLE;
    return reach->is_private ? reach_private_daemon(reach, cause.message, attempt, err)
                             : outcome == CONNECTED;
}

/* A socket that the user has named comes first. Otherwise the state folder decides, because the
 * default socket differs between a shell and cron. */
bool reach_daemon(struct reach *reach, struct attempt *attempt, struct error *err)
{
    if (reach->is_private &&
        try_at(reach, abstract_address(reach, true), attempt, err) == CONNECTED)
        return true;
    reach->is_private = false;
    if (!reach->is_named && try_holder(reach, attempt))
        return true;
    enum outcome outcome = try_at(reach, reach->address, attempt, err);
    /* A named socket that we may not use has a daemon that the user meant, or is a slip. */
    if (outcome == CONNECTED || outcome == FAILED || (outcome == UNUSABLE && reach->is_named))
        return outcome == CONNECTED;
    if (!attempt->may_start || !reach->may_start ||
        strcmp(reach->address.sun_path, SYSTEM_SOCKET) == 0)
        return false;
    return try_holder(reach, attempt) || start_daemon(reach, outcome, attempt, err);
}
