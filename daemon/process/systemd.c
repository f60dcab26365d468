#include "daemon/process/systemd.h"

#include "base/cleanup.h"
#include "base/system.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { FIRST_PASSED_FD = 3 };

/* 0 if it is unset. */
static uint64_t env_number(const char *name)
{
    const char *value = env_get(name);
    return value ? strtoull(value, NULL, 10) : 0;
}

static int socket_option(int fd, int name)
{
    int value = 0;
    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){ sizeof value });
    return value;
}

bool systemd_take_listener(int *listener, struct sockaddr_un *address, struct error *err)
{
    const int fd = FIRST_PASSED_FD;
    uint64_t n_fds = env_number("LISTEN_PID") == (uint64_t)getpid() ? env_number("LISTEN_FDS") : 0;
    *listener = -1;
    if (n_fds == 0)
        return true;
    *address = (struct sockaddr_un){ 0 };
    socklen_t size = sizeof *address - 1;
    if (n_fds > 1 || socket_option(fd, SO_TYPE) != SOCK_STREAM ||
        !socket_option(fd, SO_ACCEPTCONN) ||
        getsockname(fd, (struct sockaddr *)address, &size) < 0 || address->sun_family != AF_UNIX ||
        address->sun_path[0] != '/')
        return fail(err, ERR_ARGUMENT,
                    "the socket unit must have one ListenStream=, which is a path, and Accept=no");
    if (fcntl(fd, F_SETFD, FD_CLOEXEC) < 0 || fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
        return fail_errno(err, "take over the socket %s", address->sun_path);
    *listener = fd;
    return true;
}

void systemd_notify(const char *state)
{
    static int fd = -1; /* kept open, so that the watchdog is fed even when fds run out */
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    const char *name = env_get("NOTIFY_SOCKET");
    size_t length = name ? strlen(name) : 0;
    if (!name || length > sizeof address.sun_path)
        return;
    memcpy(address.sun_path, name, length);
    if (name[0] == '@') /* an abstract name */
        address.sun_path[0] = '\0';
    if (fd < 0)
        fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd >= 0)
        sendto(fd, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address,
               (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length));
}

uint64_t systemd_watchdog_ms(void)
{
    uint64_t pid = env_number("WATCHDOG_PID");
    return pid && pid != (uint64_t)getpid() ? 0 : (env_number("WATCHDOG_USEC") + 999) / 1000;
}

bool systemd_has_stderr(void)
{
    const char *journal = env_get("JOURNAL_STREAM");
    struct stat file;
    char ours[48];
    if (!journal || fstat(STDERR_FILENO, &file) < 0)
        return false;
    snprintf(ours, sizeof ours, "%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
    return strcmp(journal, ours) == 0;
}
