#include "proto/state_folder.h"

#include "base/cleanup.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>

bool state_folder_find(const char *given, char folder[static PATH_MAX], struct error *err)
{
    if (!given || !*given)
        given = env_get("OPKILN_STATE_DIR");
    if (given)
        return path_make_absolute(given, folder, err);

    const char *state_home = env_get("XDG_STATE_HOME"), *home = env_get("HOME");
    struct passwd entry, *user = NULL;
    char strings[4096], path[PATH_MAX + 32];
    *folder = '\0';
    if (state_home && state_home[0] == '/')
        snprintf(path, sizeof path, "%s/opkiln", state_home);
    else if (home || (getpwuid_r(geteuid(), &entry, strings, sizeof strings, &user) == 0 && user))
        snprintf(path, sizeof path, "%s/.local/state/opkiln", home ? home : user->pw_dir);
    else
        return true;
    return path_make_absolute(path, folder, err);
}

struct holder holder_of_self(const struct sockaddr_un *address)
{
    struct holder holder = { getpid(), *address };
    struct utsname system = { 0 };
    struct stat mounts = { 0 };
    uname(&system);
    stat("/proc/self/ns/mnt", &mounts);
    snprintf(holder.host, sizeof holder.host, "%s/%ju", system.nodename, (uintmax_t)mounts.st_ino);
    return holder;
}

/* Release 0.1.0 wrote the first line alone. */
struct holder holder_read(int lock)
{
    struct holder holder = { .address.sun_family = AF_UNIX };
    char text[256] = "", *rest;
    if (pread(lock, text, sizeof text - 1, 0) > 0 && strncmp(text, "pid ", 4) == 0) {
        holder.pid = (int)strtol(text + 4, &rest, 10);
        sscanf(rest, " at %107[^\n]\non %95[^\n]", holder.address.sun_path, holder.host);
    }
    if (holder.address.sun_path[0] != '/' && !address_is_abstract(&holder.address))
        holder.address.sun_path[0] = '\0';
    return holder;
}

/* The file is never empty in between, which would seem to be an older daemon's doing. */
bool holder_write(int lock, const struct holder *holder)
{
    int length =
        dprintf(lock, "pid %d at %s\non %s\n", holder->pid, holder->address.sun_path, holder->host);
    return length >= 0 && ftruncate(lock, length) == 0;
}

bool holder_find(struct holder *holder)
{
    char folder[PATH_MAX], path[PATH_MAX + sizeof "/" STATE_LOCK];
    struct error unused;
    if (!state_folder_find(NULL, folder, &unused) || !*folder)
        return false;
    snprintf(path, sizeof path, "%s/" STATE_LOCK, folder);
    AUTO_CLOSE int lock = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (lock < 0)
        return false;
    if (flock(lock, LOCK_SH | LOCK_NB) == 0) {
        flock(lock, LOCK_UN); /* another thread's fork may outlast our close() */
        return false;
    }
    if (errno != EWOULDBLOCK)
        return false;
    *holder = holder_read(lock);
    return true;
}
