#include "daemon/process/home.h"

#include "base/cleanup.h"
#include "base/system.h"
#include "proto/generation.h"
#include "proto/interface.h"
#include "proto/message.h"
#include "proto/state_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

enum { LOCK_RETRY_US = 2000, SOCKET_LOCK_TRIES = 5000 };
enum { PRIVATE = 0700, PUBLIC = 0755 };

struct path home_path(const struct home *home, const char *name)
{
    struct path path;
    snprintf(path.chars, sizeof path.chars, "%s/%s", home->config->state_dir, name);
    return path;
}

/* 0 if nothing is there, and `fallback` if that cannot be told. */
static uint64_t inode_at(const char *path, uint64_t fallback)
{
    struct stat info;
    return lstat(path, &info) == 0 ? info.st_ino : errno == ENOENT ? 0 : fallback;
}

/* A number that changes with the file's contents. */
static uint64_t stamp_of(const char *path)
{
    struct stat info;
    if (stat(path, &info) < 0)
        return 0;
    uint64_t changed_ns =
        (uint64_t)info.st_mtim.tv_sec * 1000000000 + (uint64_t)info.st_mtim.tv_nsec;
    return (info.st_ino * 1000003 + (uint64_t)info.st_size) * 1000003 + changed_ns;
}

/* Another daemon may write a state folder of which this one holds no lock. */
static uint64_t stamp_of_state(const struct home *home)
{
    static const char *const names[] = { STATE_LOCK, "registry.db", "registry.db-wal" };
    bool is_watched = home->config->is_on_demand && home->state_lock < 0;
    uint64_t stamp = 0;
    for (int i = 0; is_watched && i < COUNT_OF(names); i++)
        stamp = stamp * 33 + stamp_of(home_path(home, names[i]).chars);
    return stamp;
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
    struct path lock = home_path(home, STATE_LOCK);
    if (!*folder) {
        error_set(err, ERR_SYSTEM, "there is no home folder; set OPKILN_STATE_DIR");
        return STATE_ABSENT;
    }
    if (home->config->is_private) {
        error_set(err, ERR_SYSTEM, "this is a private daemon, which only reads the state folder %s",
                  folder);
    } else if (!make_folders(folder, PRIVATE, err)) {
        return STATE_ABSENT;
    } else if ((eaccess(folder, W_OK) == 0 ||
                fail_errno(err, "write to the state folder %s", folder)) &&
               open_private(lock.chars, &home->state_lock, err)) {
        return STATE_WRITABLE;
    } else {
        home->state_lock = open(lock.chars, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    }
    return eaccess(folder, R_OK | X_OK) == 0 ? STATE_READ_ONLY : STATE_ABSENT;
}

/* A holder on this host that takes no calls is starting or leaving, and leaving may take 5 seconds.
 * One on another host is there to stay, and a client is waiting to hear that. */
static int patience_ms(const struct config *config, const struct holder *holder)
{
    bool is_here = strcmp(holder->host, holder_of_self(&config->address).host) == 0;
    return is_here ? 6000 : *holder->host && config->is_on_demand ? 20 : 1000;
}

static enum claim refuse_state(const struct config *config, const struct holder *holder,
                               struct error *err)
{
    error_set(err, ERR_UNAVAILABLE, "the state folder %s is in use by another daemon",
              config->state_dir);
    if (holder->pid)
        error_append(err, " (pid %d at %s%s%s)", holder->pid, holder->address.sun_path,
                     *holder->host ? ", on " : "", holder->host);
    error_append(err, "; use its socket, or set OPKILN_STATE_DIR");
    return CLAIM_FAILED;
}

/* Daemons that only read the folder may share the lock. */
static enum claim lock_state(struct home *home, struct error *err)
{
    const struct config *config = home->config;
    int kind = home->state == STATE_WRITABLE ? LOCK_EX : LOCK_SH, last_pid = -1;
    for (int64_t since_ns = 0; flock(home->state_lock, kind | LOCK_NB) < 0; usleep(LOCK_RETRY_US)) {
        if (errno != EWOULDBLOCK) { /* without locks, another machine may be writing there */
            error_set_errno(&home->state_problem, "lock the state folder %s", config->state_dir);
            home->state = STATE_READ_ONLY;
            close_fd(&home->state_lock);
            break;
        }
        struct holder holder = holder_read(home->state_lock);
        if (holder.pid != last_pid)
            since_ns = now_ns();
        last_pid = holder.pid;
        /* Under systemd, a holder's path may be that of our own listener. */
        bool is_ours = strcmp(holder.address.sun_path, config->address.sun_path) == 0;
        AUTO_CLOSE int probe = is_ours ? -1 : address_connect(&holder.address, 1000);
        if (probe >= 0 && !is_abandoned(probe)) {
            struct error unused; /* the client will go there, if it may */
            bool will_do = config->is_on_demand && socket_peer(probe).uid == geteuid() &&
                           address_check_folder(&holder.address, &unused);
            refuse_state(config, &holder, err);
            return will_do ? ALREADY_SERVED : CLAIM_FAILED;
        }
        if ((now_ns() - since_ns) / 1000000 > patience_ms(config, &holder))
            return refuse_state(config, &holder, err);
    }
    return CLAIMED;
}

static struct path generation_path(const struct sockaddr_un *address)
{
    struct path path;
    snprintf(path.chars, sizeof path.chars, "%s" GENERATION_SUFFIX, address->sun_path);
    return path;
}

/* The last holder may have had another socket, whose clients would not see this daemon start. */
static void tell_last_holders_clients(const struct home *home)
{
    struct holder last = holder_read(home->state_lock);
    if (last.address.sun_path[0] == '/')
        generation_raise_at(generation_path(&last.address).chars);
}

static enum claim claim_state(struct home *home, struct error *err)
{
    const struct config *config = home->config;
    home->state = open_state(home, &home->state_problem);
    enum claim claim = home->state_lock < 0 ? CLAIMED : lock_state(home, err);
    if (claim != CLAIMED)
        return claim;
    struct stat lock;
    struct holder self = holder_of_self(&config->address);
    *err = home->state_problem;
    if (home->state == STATE_WRITABLE && fstat(home->state_lock, &lock) == 0) {
        home->state_lock_inode = lock.st_ino;
        tell_last_holders_clients(home);
        if (holder_write(home->state_lock, &self))
            return CLAIMED;
        error_set_errno(err, "write to the state folder %s", config->state_dir);
    }
    /* Only the lock file could lead other clients to an abstract socket. */
    return address_is_abstract(&config->address) && !config->is_private ? CLAIM_FAILED : CLAIMED;
}

/* The file is beside the socket, because the next daemon at that socket may have another state
 * folder. A system unit's daemon cannot write there, and uses its state folder. */
static bool open_generation(struct home *home, struct error *err)
{
    const struct sockaddr_un *address = &home->config->address;
    struct generation *generation = &home->generation;
    bool is_on_demand = home->config->is_on_demand;
    return (!address_is_abstract(address) &&
            (generation_open(generation, generation_path(address).chars, is_on_demand, err) ||
             (home->state == STATE_WRITABLE &&
              generation_open(generation, home_path(home, "generation").chars, is_on_demand,
                              err)))) ||
           generation_open(generation, NULL, is_on_demand, err);
}

/* An abstract name is its own lock, and goes with the process. */
static enum claim claim_abstract_name(struct home *home, struct error *err)
{
    if (home_listen(home, err))
        return CLAIMED;
    return errno == EADDRINUSE ? ALREADY_SERVED : CLAIM_FAILED;
}

enum claim home_claim(struct home *home, const struct config *config, struct error *err)
{
    *home = (struct home){ config, -1, -1, config->listener, NO_GENERATION };
    enum claim claim = config->listener >= 0                   ? CLAIMED
                       : address_is_abstract(&config->address) ? claim_abstract_name(home, err)
                                                               : claim_socket(home, err);
    if (claim != CLAIMED)
        return claim;
    home->worker_stamp = stamp_of(config->worker_path);
    claim = claim_state(home, err);
    home->state_stamp = stamp_of_state(home);
    return claim != CLAIMED || open_generation(home, err) ? claim : CLAIM_FAILED;
}

void home_fini(struct home *home)
{
    home_stop_listening(home);
    generation_close(&home->generation);
    close_fd(&home->state_lock);
    close_fd(&home->socket_lock);
}

bool home_listen(struct home *home, struct error *err)
{
    const struct sockaddr_un *address = &home->config->address;
    bool has_file = !address_is_abstract(address);
    struct stat info = { 0 };
    if (home->listener >= 0)
        return true;
    if (has_file && lstat(address->sun_path, &info) == 0 && !S_ISSOCK(info.st_mode))
        return fail(err, ERR_ARGUMENT, "%s exists and is not a socket", address->sun_path);
    if (has_file)
        unlink(address->sun_path);

    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || fchmod(fd, 0600) < 0 || address_bind(fd, address) < 0 ||
        (home->config->is_system && chmod(address->sun_path, 0666) < 0) ||
        (has_file && lstat(address->sun_path, &info) < 0) || listen(fd, SOMAXCONN) < 0)
        return fail_errno(err, "listen at %s", address->sun_path);
    home->socket_inode = info.st_ino;
    home->listener = take_fd(&fd);
    return true;
}

void home_stop_listening(struct home *home)
{
    if (home->listener >= 0 && home->socket_inode && !home_find_lost_socket(home))
        unlink(home->config->address.sun_path);
    close_fd(&home->listener);
}

bool home_state_has_changed(struct home *home)
{
    uint64_t before = home->state_stamp;
    home->state_stamp = stamp_of_state(home);
    return home->state_stamp != before;
}

/* A daemon that nobody can reach would only keep its successor out of the state folder. */
const char *home_find_lost_socket(const struct home *home)
{
    return home->socket_inode && inode_at(home->config->address.sun_path, 0) != home->socket_inode
               ? "its socket was removed"
               : NULL;
}

const char *home_find_loss(const struct home *home)
{
    uint64_t lock = home->state_lock_inode;
    if (lock && inode_at(home_path(home, STATE_LOCK).chars, lock) != lock)
        return "the lock of its state folder was removed";
    if (home->config->is_on_demand && stamp_of(home->config->worker_path) != home->worker_stamp)
        return "opkiln has been upgraded or removed";
    if (stamp_of_state(home) != home->state_stamp)
        return "its copy of the registry is out of date";
    return home_find_lost_socket(home);
}
