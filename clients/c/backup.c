/* opkiln_backup() and opkiln_restore(): the daemon opens no path that a client names, so these move
 * the bytes between the file and a memfd. */
#include "base/system.h"
#include "clients/c/link.h"
#include "clients/c/query.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Adds what is left of `from` to `to`, or only so many bytes. False with errno set. */
static bool copy_bytes(int from, int to, size_t most)
{
    char buffer[32 << 10];
    ssize_t n = 0;
    while (most && (n = TEMP_FAILURE_RETRY(
                        read(from, buffer, most < sizeof buffer ? most : sizeof buffer))) > 0) {
        if (!write_fully(to, buffer, (size_t)n))
            return false;
        most -= (size_t)n;
    }
    return n >= 0;
}

/* Where SQLite looks for a database's write-ahead log. The caller frees it. */
static char *log_of(const char *real_path)
{
    char *log;
    return asprintf(&log, "%s-wal", real_path) < 0 ? NULL : log;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* Where a backup goes, through any symlink. */
struct destination {
    char folder[PATH_MAX];
    char path[2 * PATH_MAX];
    const char *name; /* the end of `path` */
};

static bool locate(const char *path, struct destination *to)
{
    char copy[PATH_MAX], real[PATH_MAX];
    if (realpath(path, real))
        path = access(real, W_OK) == 0 ? real : NULL;
    else if (errno != ENOENT || !*path || strchr(path, '\0')[-1] == '/')
        path = NULL;
    if (!path)
        return false;
    const char *slash = strrchr(path, '/');
    snprintf(copy, sizeof copy, "%s", path);
    if (!realpath(dirname(copy), to->folder))
        return false;
    snprintf(to->path, sizeof to->path, "%s/%s", to->folder, slash ? slash + 1 : path);
    to->name = strrchr(to->path, '/') + 1;
    return true;
}

static bool check_destination(const struct destination *to, const char *state_dir,
                              struct error *err)
{
    static const char *const own_files[] = {
        "registry.db",     "registry.db-wal",    "registry.db-shm",      "registry.db-journal",
        "registry.db.new", "registry.db.staged", "registry.db.restored", "registry.db.replaced",
        "cache.db",        "cache.db-wal",       "cache.db-shm",         "lock",
        "generation",      "daemon.log",
    };
    for (int i = 0; i < COUNT_OF(own_files); i++) {
        char own[PATH_MAX + 32];
        snprintf(own, sizeof own, "%s/%s", state_dir, own_files[i]);
        if (is_same_file(to->path, own) ||
            (strcmp(to->name, own_files[i]) == 0 && is_same_file(to->folder, state_dir)))
            return fail(err, ERR_ARGUMENT,
                        "%s is one of the daemon's own files; give the backup another name",
                        to->path);
    }
    AUTO_FREE char *log = log_of(to->path);
    struct stat info;
    if (!log)
        return fail_memory(err);
    return stat(log, &info) < 0 || info.st_size == 0 ||
           fail(err, ERR_ARGUMENT,
                "SQLite would apply the log %s to the backup; remove the log, or give the backup "
                "another name",
                log);
}

/* A new backup is private, since the registry is. False with errno set. */
static bool replace_file(const struct destination *to, int contents)
{
    char draft[PATH_MAX + 32];
    snprintf(draft, sizeof draft, "%s/.opkiln-XXXXXX", to->folder);
    AUTO_CLOSE int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return false;
    struct stat existing;
    if (stat(to->path, &existing) == 0)
        fchmod(fd, existing.st_mode & 0777);
    if (!copy_bytes(contents, fd, SIZE_MAX) || fsync(fd) < 0 || rename(draft, to->path) < 0) {
        int cause = errno;
        unlink(draft);
        errno = cause;
        return false;
    }
    AUTO_CLOSE int folder = open(to->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 || fsync(folder) == 0 || errno == EINVAL;
}

static bool save(const char *path, int contents, const char *state_dir, struct error *err)
{
    struct stat existing;
    struct destination to;
    if (!path)
        return copy_bytes(contents, STDOUT_FILENO, SIZE_MAX) ||
               fail_errno(err, "write to standard output");
    if (stat(path, &existing) == 0 && !S_ISREG(existing.st_mode)) { /* renaming would destroy it */
        AUTO_CLOSE int stream = open(path, O_WRONLY | O_CLOEXEC);
        return (stream >= 0 && copy_bytes(contents, stream, SIZE_MAX)) ||
               fail_errno(err, "write %s", path);
    }
    if (!locate(path, &to))
        return fail_errno(err, "write %s", path);
    return check_destination(&to, state_dir, err) &&
           (replace_file(&to, contents) || fail_errno(err, "write %s", path));
}

static bool fetch_backup(struct link *link, void *context, struct error *err)
{
    struct reply *reply = context;
    link_begin(link, "Backup");
    if (!link_call(link, reply, err))
        return false;
    reply->fd = channel_take_fd(&link->channel);
    return reply->fd >= 0 ||
           fail(err, ERR_LIMIT, "the backup's fd was dropped; is this process out of fds?");
}

static opkiln_status conclude(bool ok, struct error *err)
{
    if (!ok && err->code == ERR_PROTOCOL && strstr(err->message, "MethodNotFound"))
        error_set(err, ERR_VERSION,
                  "the running daemon is from a release without backups; run 'opkiln stop', and "
                  "try again");
    return outcome(ok, err);
}

static bool back_up(opkiln_client *client, const char *path, opkiln_reply_fn *on_reply,
                    void *context, struct error *err)
{
    AUTO(reply_fini) struct reply reply = NO_REPLY;
    AUTO_TEXT struct text json = { 0 };
    if (!require(client, err) || !with_link(client, MAY_START_DAEMON, fetch_backup, &reply, err))
        return false;
    cJSON_DeleteItemFromObject(tree_get(reply.message, "parameters"), "fd");
    json_put_tree(&json, NULL, reply.parameters);
    if (json.failed)
        return fail_memory(err);
    if (!save(path, reply.fd, tree_string(reply.parameters, "state_dir"), err))
        return false;
    if (on_reply)
        on_reply(context, json.data);
    return true;
}

opkiln_status opkiln_backup(opkiln_client *client, const char *path, opkiln_reply_fn *on_reply,
                            void *context)
{
    struct error err;
    return conclude(back_up(client, path, on_reply, context, &err), &err);
}

/* The daemon will refuse what does not begin as a database does, and that may have no end. */
static bool load_database(int from, int to)
{
    static const char magic[] = "SQLite";
    char start[sizeof magic] = "";
    return copy_bytes(from, to, 512) && pread(to, start, sizeof magic - 1, 0) >= 0 &&
           (strcmp(start, magic) != 0 || copy_bytes(from, to, SIZE_MAX));
}

/* A copy of a state folder has the last changes to its registry in the log beside it. */
static bool load_log(const char *path, int to, struct text *call, struct error *err)
{
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *log = log_of(real ?: path);
    if (!log)
        return fail_memory(err);
    AUTO_CLOSE int from = open(log, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (from < 0 && (errno == ENOENT || errno == ENAMETOOLONG))
        return true;
    struct stat info;
    off_t start = lseek(to, 0, SEEK_CUR);
    if (from < 0 || fstat(from, &info) < 0 || !copy_bytes(from, to, (size_t)info.st_size))
        return fail_errno(err, "read %s", log);
    json_put_int(call, "log_size", lseek(to, 0, SEEK_CUR) - start);
    return true;
}

static bool restore(opkiln_client *client, const char *path, opkiln_reply_fn *on_reply,
                    void *context, struct error *err)
{
    const char *name = path ?: "standard input";
    AUTO_TEXT struct text call = { 0 };
    AUTO_CLOSE int from =
        path ? open(path, O_RDONLY | O_CLOEXEC) : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    AUTO_CLOSE int contents = from < 0 ? -1 : memfd_create("opkiln-restore", MFD_CLOEXEC);
    if (contents < 0 || !load_database(from, contents))
        return fail_errno(err, "read %s", name);
    json_put_string(&call, "name", name);
    return (!path || load_log(path, contents, &call, err)) &&
           query_daemon(client, "Restore", &call, contents, on_reply, context, err);
}

opkiln_status opkiln_restore(opkiln_client *client, const char *path, opkiln_reply_fn *on_reply,
                             void *context)
{
    struct error err;
    return conclude(restore(client, path, on_reply, context, &err), &err);
}
