#include "daemon/process/home.h"

#include "base/cleanup.h"
#include "base/system.h"
#include "proto/interface.h"
#include "proto/message.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

enum { LOCK_RETRY_US = 2000, SOCKET_LOCK_TRIES = 5000, STATE_LOCK_TRIES = 500 };
enum { PRIVATE = 0700, PUBLIC = 0755 };

struct path home_path(const struct home *home, const char *name)
{
    struct path path;
    snprintf(path.chars, sizeof path.chars, "%s/%s", home->config->state_dir, name);
    return path;
}

/* Makes the folder and any missing parents. Each new one has `mode`, whatever the umask. */
static bool make_folders(const char *folder, mode_t mode, struct error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", folder);
    for (char *end = path + 1; end[-1]; end++) {
        char separator = *end;
        if (separator != '/' && separator != '\0')
            continue;
        *end = '\0';
        if (mkdir(path, mode) == 0 ? chmod(path, mode) < 0 && mode != PRIVATE : errno != EEXIST)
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

/* A killed daemon's socket still takes connections while any process holds it, such as a worker
 * between fork and exec. When that process lets go, the connections close unanswered. A daemon that
 * is only slow leaves them open, so a call tells the two apart. */
static bool is_abandoned(int probe)
{
    enum { PATIENCE_MS = 1000 };
    AUTO_TEXT struct text call = { 0 };
    message_begin_call(&call, SERVICE_INTERFACE, "GetInfo");
    message_end(&call, 0);
    if (!call.failed)
        send(probe, call.data, call.size, MSG_NOSIGNAL);
    char byte;
    return poll(&(struct pollfd){ probe, POLLIN }, 1, PATIENCE_MS) > 0 &&
           recv(probe, &byte, 1, MSG_DONTWAIT) <= 0;
}

static enum claim claim_socket(struct home *home, struct error *err)
{
    const struct sockaddr_un *address = &home->config->address;
    char folder[sizeof address->sun_path], lock[sizeof address->sun_path + 8];
    address_folder(address, folder);
    snprintf(lock, sizeof lock, "%s.lock", address->sun_path);
    if (!make_folders(folder, home->config->is_system ? PUBLIC : PRIVATE, err) ||
        !address_check_folder(address, err) || !open_private(lock, &home->socket_lock, err))
        return CLAIM_FAILED;

    for (int tries = 0; tries < SOCKET_LOCK_TRIES; tries++) {
        bool is_locked = flock(home->socket_lock, LOCK_EX | LOCK_NB) == 0;
        if (!is_locked && errno != EWOULDBLOCK)
            break;
        /* The socket is probed even with the lock held, since someone may have deleted a live
         * daemon's lock file. */
        AUTO_CLOSE int probe = address_connect(address, 1000);
        if (probe >= 0 && !is_abandoned(probe)) {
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

static enum state_access open_state(struct home *home, struct error *err)
{
    const char *folder = home->config->state_dir;
    if (!*folder) {
        error_set(err, ERR_SYSTEM, "there is no home folder; set OPKILN_STATE_DIR");
        return STATE_ABSENT;
    }
    if (!make_folders(folder, PRIVATE, err))
        return STATE_ABSENT;
    struct path lock = home_path(home, "lock");
    if ((eaccess(folder, W_OK) == 0 || fail_errno(err, "write to the state folder %s", folder)) &&
        open_private(lock.chars, &home->state_lock, err))
        return STATE_WRITABLE;
    home->state_lock = open(lock.chars, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    return eaccess(folder, R_OK | X_OK) == 0 ? STATE_READ_ONLY : STATE_ABSENT;
}

/* The lock file says who holds it. Daemons that only read the folder may share it. */
static bool claim_state(struct home *home, struct error *err)
{
    const struct config *config = home->config;
    home->state = open_state(home, &home->state_problem);
    if (home->state_lock < 0)
        return true;
    int kind = home->state == STATE_WRITABLE ? LOCK_EX : LOCK_SH;
    for (int tries = 0; flock(home->state_lock, kind | LOCK_NB) < 0; tries++) {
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
    if (kind == LOCK_EX && ftruncate(home->state_lock, 0) == 0)
        dprintf(home->state_lock, "pid %d at %s", getpid(), config->address.sun_path);
    return true;
}

/* The counter is never below the time of day, so no value repeats even if its file is deleted. */
static uint64_t next_generation(uint64_t last)
{
    uint64_t now_us = (uint64_t)time_of_day_us();
    return last < now_us ? now_us : last + 1;
}

/* The file is written in place and never truncated, because clients have it mapped. */
bool home_raise_generation(struct home *home, struct error *err)
{
    uint64_t generation;
    if (pread(home->generation_writer, &generation, sizeof generation, 0) != sizeof generation)
        generation = 0;
    generation = next_generation(generation);
    return pwrite(home->generation_writer, &generation, sizeof generation, 0) ==
               sizeof generation ||
           fail_errno(err, "write the generation counter");
}

static bool open_generation_at(struct home *home, const char *path, struct error *err)
{
    if (open_private(path, &home->generation_writer, err) && home_raise_generation(home, err)) {
        home->generation = open(path, O_RDONLY | O_CLOEXEC);
        if (home->generation >= 0)
            return true;
        error_set_errno(err, "open %s", path);
    }
    close_fd(&home->generation_writer);
    return false;
}

/* The counter is raised at each start, since the registry may have changed while no daemon ran, as
 * it does in an upgrade. Its file is beside the socket, because the next daemon at that socket may
 * have another state folder. A system unit's daemon cannot write there, and uses its state folder.
 * With neither, the counter is a constant. */
static bool open_generation(struct home *home, struct error *err)
{
    struct path path;
    snprintf(path.chars, sizeof path.chars, "%s.generation", home->config->address.sun_path);
    if (open_generation_at(home, path.chars, err))
        return true;
    if (home->state == STATE_WRITABLE) {
        if (open_generation_at(home, home_path(home, "generation").chars, &home->state_problem))
            return true;
        home->state = STATE_READ_ONLY;
    }
    uint64_t generation = next_generation(0);
    home->generation = memfd_new_constant("opkiln-generation", &generation, sizeof generation, err);
    return home->generation >= 0;
}

enum claim home_claim(struct home *home, const struct config *config, struct error *err)
{
    *home = (struct home){ config, -1, -1, config->listener, -1, -1 };
    enum claim claim = config->listener >= 0 ? CLAIMED : claim_socket(home, err);
    if (claim != CLAIMED)
        return claim;
    return claim_state(home, err) && open_generation(home, err) ? CLAIMED : CLAIM_FAILED;
}

void home_fini(struct home *home)
{
    home_stop_listening(home);
    close_fd(&home->generation);
    close_fd(&home->generation_writer);
    close_fd(&home->state_lock);
    close_fd(&home->socket_lock);
}

bool home_listen(struct home *home, struct error *err)
{
    const struct sockaddr_un *address = &home->config->address;
    struct stat info;
    if (home->listener >= 0)
        return true;
    if (lstat(address->sun_path, &info) == 0 && !S_ISSOCK(info.st_mode))
        return fail(err, ERR_ARGUMENT, "%s exists and is not a socket", address->sun_path);
    unlink(address->sun_path);

    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || fchmod(fd, 0600) < 0 ||
        bind(fd, (const struct sockaddr *)address, sizeof *address) < 0 ||
        (home->config->is_system && chmod(address->sun_path, 0666) < 0) ||
        lstat(address->sun_path, &info) < 0 || listen(fd, SOMAXCONN) < 0)
        return fail_errno(err, "listen at %s", address->sun_path);
    home->socket_inode = info.st_ino;
    home->listener = take_fd(&fd);
    return true;
}

bool home_is_reachable(const struct home *home)
{
    struct stat info;
    return lstat(home->config->address.sun_path, &info) == 0 && info.st_ino == home->socket_inode;
}

void home_stop_listening(struct home *home)
{
    if (home->listener >= 0 && home->config->listener < 0 && home_is_reachable(home))
        unlink(home->config->address.sun_path);
    close_fd(&home->listener);
}
