#include "daemon/home.h"

#include "base/cleanup.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

enum { LOCK_RETRY_US = 2000, SOCKET_LOCK_TRIES = 5000, STATE_LOCK_TRIES = 500 };

struct path home_path(const struct home *home, const char *name)
{
    struct path path;
    snprintf(path.chars, sizeof path.chars, "%s/%s", home->config->state_dir, name);
    return path;
}

static bool make_folders(const char *folder, struct error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", folder);
    for (char *end = path + 1; end[-1]; end++) {
        char separator = *end;
        if (separator != '/' && separator != '\0')
            continue;
        *end = '\0';
        if (mkdir(path, 0700) < 0 && errno != EEXIST)
            return fail_errno(err, "create the folder %s", path);
        *end = separator;
    }
    return true;
}

static bool open_private(const char *path, int *fd, struct error *err)
{
    *fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    return *fd >= 0 || fail_errno(err, "open %s", path);
}

static enum claim claim_socket(struct home *home, struct error *err)
{
    const struct sockaddr_un *address = &home->config->address;
    char folder[sizeof address->sun_path], lock[sizeof address->sun_path + 8];
    address_folder(address, folder);
    snprintf(lock, sizeof lock, "%s.lock", address->sun_path);
    if (!make_folders(folder, err) || !address_check_folder(address, err) ||
        !open_private(lock, &home->socket_lock, err))
        return CLAIM_FAILED;

    for (int tries = 0; tries < SOCKET_LOCK_TRIES; tries++) {
        bool is_locked = flock(home->socket_lock, LOCK_EX | LOCK_NB) == 0;
        if (!is_locked && errno != EWOULDBLOCK)
            break;
        /* Asked even with the lock, since someone may have deleted a live daemon's lock file. */
        AUTO_CLOSE int probe = address_connect(address, 1000);
        if (probe >= 0) {
            error_set(err, ERR_UNAVAILABLE, "a daemon (pid %d) is already listening at %s",
                      socket_peer(probe).pid, address->sun_path);
            return ALREADY_SERVED;
        }
        if (is_locked)
            return CLAIMED;
        usleep(LOCK_RETRY_US);
    }
    error_set(err, ERR_UNAVAILABLE, "cannot lock %s, and nothing is listening at %s", lock,
              address->sun_path);
    return CLAIM_FAILED;
}

/* The lock file says who holds it. */
static bool claim_state(struct home *home, struct error *err)
{
    const struct config *config = home->config;
    if (!make_folders(config->state_dir, err) ||
        !open_private(home_path(home, "lock").chars, &home->state_lock, err))
        return false;
    for (int tries = 0; flock(home->state_lock, LOCK_EX | LOCK_NB) < 0; tries++) {
        if (errno != EWOULDBLOCK)
            return fail_errno(err, "lock the state folder %s", config->state_dir);
        if (tries == STATE_LOCK_TRIES) {
            char holder[256] = "";
            read_fully(home->state_lock, holder, sizeof holder - 1);
            return fail(err, ERR_UNAVAILABLE,
                        "the state folder %s is in use by another daemon (%s); use its socket, or "
                        "set OPKILN_STATE_DIR",
                        config->state_dir, holder);
        }
        usleep(LOCK_RETRY_US);
    }
    if (ftruncate(home->state_lock, 0) == 0)
        dprintf(home->state_lock, "pid %d at %s", getpid(), config->address.sun_path);
    return true;
}

enum claim home_claim(struct home *home, const struct config *config, struct error *err)
{
    *home = (struct home){ config, -1, -1, -1, -1 };
    enum claim claim = claim_socket(home, err);
    return claim == CLAIMED && !claim_state(home, err) ? CLAIM_FAILED : claim;
}

void home_fini(struct home *home)
{
    home_stop_listening(home);
    close_fd(&home->generation);
    close_fd(&home->state_lock);
    close_fd(&home->socket_lock);
}

/* Beside the socket, which is all that clients know of a daemon: the next one there may have
 * another state folder. Written in place and never truncated, because clients have it mapped. It
 * counts on from the time of day, so that it does not repeat even if the file is deleted. */
bool home_raise_generation(struct home *home, struct error *err)
{
    struct path path;
    snprintf(path.chars, sizeof path.chars, "%s.generation", home->config->address.sun_path);
    AUTO_CLOSE int fd = -1;
    if (!open_private(path.chars, &fd, err))
        return false;
    uint64_t generation = 0;
    read_fully(fd, &generation, sizeof generation);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t now_us = (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
    generation = generation < now_us ? now_us : generation + 1;
    if (pwrite(fd, &generation, sizeof generation, 0) != sizeof generation)
        return fail_errno(err, "write %s", path.chars);

    if (home->generation < 0)
        home->generation = open(path.chars, O_RDONLY | O_CLOEXEC);
    return home->generation >= 0 || fail_errno(err, "open %s", path.chars);
}

bool home_listen(struct home *home, struct error *err)
{
    const struct sockaddr_un *address = &home->config->address;
    struct stat info;
    if (lstat(address->sun_path, &info) == 0 && !S_ISSOCK(info.st_mode))
        return fail(err, ERR_ARGUMENT, "%s exists and is not a socket", address->sun_path);
    unlink(address->sun_path);

    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || fchmod(fd, 0600) < 0 ||
        bind(fd, (const struct sockaddr *)address, sizeof *address) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return fail_errno(err, "listen at %s", address->sun_path);
    home->listener = take_fd(&fd);
    return true;
}

void home_stop_listening(struct home *home)
{
    if (home->listener >= 0)
        unlink(home->config->address.sun_path);
    close_fd(&home->listener);
}
