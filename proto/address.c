#include "proto/address.h"

#include "base/cleanup.h"
#include "base/system.h"

#include <errno.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

bool path_make_absolute(const char *path, char absolute[static PATH_MAX], struct error *err)
{
    char folder[PATH_MAX] = "";
    if (path[0] != '/' && !getcwd(folder, sizeof folder))
        return fail_errno(err, "find the working directory");
    if (snprintf(absolute, PATH_MAX, "%s%s%s", folder, *folder ? "/" : "", path) >= PATH_MAX)
        return fail(err, ERR_LIMIT, "the path %.64s... is longer than %d bytes", path,
                    PATH_MAX - 1);
    return true;
}

const char *address_named(const char *path)
{
    return path && *path ? path : env_get("OPKILN_SOCKET");
}

bool address_find(const char *path, struct sockaddr_un *address, struct error *err)
{
    char fallback[PATH_MAX], absolute[PATH_MAX];
    const char *runtime_dir = env_get("XDG_RUNTIME_DIR");
    if (runtime_dir && runtime_dir[0] == '/')
        snprintf(fallback, sizeof fallback, "%s/opkiln/socket", runtime_dir);
    else
        snprintf(fallback, sizeof fallback, "/tmp/opkiln-%u/socket", geteuid());
    if (!path_make_absolute(address_named(path) ?: fallback, absolute, err))
        return false;

    size_t length = strlen(absolute);
    if (length >= sizeof address->sun_path)
        return fail(err, ERR_LIMIT, "a socket's path holds %zu bytes, but %s has %zu",
                    sizeof address->sun_path - 1, absolute, length);
    *address = (struct sockaddr_un){ .sun_family = AF_UNIX };
    memcpy(address->sun_path, absolute, length + 1);
    return true;
}

void address_folder(const struct sockaddr_un *address, char folder[static sizeof address->sun_path])
{
    memcpy(folder, address->sun_path, sizeof address->sun_path);
    char *slash = strrchr(folder, '/');
    slash[slash == folder] = '\0';
}

bool address_is_from_root(const struct sockaddr_un *address)
{
    if (address_is_abstract(address))
        return false;
    char folder[sizeof address->sun_path], parent[sizeof folder + 4];
    address_folder(address, folder);
    snprintf(parent, sizeof parent, "%s/..", folder);
    struct stat info;
    if (lstat(folder, &info) < 0 ||
        info.st_mode & (S_IWGRP | S_IWOTH)) /* this also refuses a symlink */
        return false;
    return info.st_uid == 0 ||
           (stat(parent, &info) == 0 && info.st_uid == 0 && !(info.st_mode & (S_IWGRP | S_IWOTH)));
}

bool address_check_folder(const struct sockaddr_un *address, struct error *err)
{
    if (address_is_abstract(address))
        return true;
    char folder[sizeof address->sun_path];
    address_folder(address, folder);
    struct stat info;
    if (stat(folder, &info) < 0)
        return errno == ENOENT || fail_errno(err, "examine the socket's folder %s", folder);
    if (info.st_uid != geteuid() && info.st_uid != 0 && !address_is_from_root(address))
        return fail(err, ERR_PERMISSION, "the socket's folder %s belongs to uid %u, not to uid %u",
                    folder, info.st_uid, geteuid());
    /* Where each user has a group of their own, a umask of 002 is usual and lets nobody else in. */
    mode_t others =
        info.st_gid == getegid() && getegid() == geteuid() ? S_IWOTH : S_IWOTH | S_IWGRP;
    if (info.st_mode & others && !(info.st_mode & S_ISVTX))
        return fail(err, ERR_PERMISSION,
                    "other users can write to the socket's folder %s (mode %o)", folder,
                    info.st_mode & 0777);
    return true;
}

/* Rewrites an address as Linux takes it, and returns its size. */
static socklen_t make_native(struct sockaddr_un *address)
{
    if (!address_is_abstract(address))
        return sizeof *address;
    size_t length = strlen(address->sun_path);
    address->sun_path[0] = '\0';
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
}

int address_bind(int socket, const struct sockaddr_un *address)
{
    struct sockaddr_un native = *address;
    socklen_t size = make_native(&native);
    return bind(socket, (const struct sockaddr *)&native, size);
}

int address_connect(const struct sockaddr_un *address, int timeout_ms)
{
    struct sockaddr_un native = *address;
    socklen_t size = make_native(&native);
    struct timeval timeout = { timeout_ms / 1000, timeout_ms % 1000 * 1000L };
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) < 0 ||
        TEMP_FAILURE_RETRY(connect(fd, (const struct sockaddr *)&native, size)) < 0)
        return -1;
    return take_fd(&fd);
}

struct ucred socket_peer(int socket)
{
    struct ucred peer = { .uid = (uid_t)-1 };
    socklen_t size = sizeof peer;
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer;
}

bool socket_has_unread(int socket)
{
    int n_bytes = 0;
    return ioctl(socket, SIOCOUTQ, &n_bytes) == 0 && n_bytes > 0;
}
