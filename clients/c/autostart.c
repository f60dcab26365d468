#include "clients/c/autostart.h"

#include "base/system.h"
#include "base/text.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#define IDLE_EXIT_SECONDS "900"
/* A client keeps a connection open, so its private daemon lasts as long as it does. */
#define PRIVATE_IDLE_EXIT_SECONDS "1"

static char daemon_path[PATH_MAX];

/* The daemon that was built or installed with this library; failing that, whichever PATH finds.
 * It is found when the library loads, while a relative path to the library still means what it
 * meant to the loader. */
__attribute__((constructor)) static void find_daemon(void)
{
    static const char relative[] = "/../bin/opkilnd";
    Dl_info library;
    if (dladdr(daemon_path, &library) && realpath(library.dli_fname, daemon_path) &&
        strlen(daemon_path) + sizeof relative <= sizeof daemon_path)
        memcpy(strrchr(daemon_path, '/'), relative, sizeof relative);
}

/* The daemon will serve others too. So it gets only its own settings and what its programs need to
 * run, and not this client's limits, secrets, preloaded libraries or service manager. */
static bool is_inherited(const char *variable)
{
    static const char *const patterns[] = {
        "HOME=*",
        "XDG_STATE_HOME=*",
        "OPKILN_STATE_DIR=*",
        "OPKILN_CACHE_SIZE=*",
        "OPKILN_KERNEL_NAMES=*",
        "LD_LIBRARY_PATH=*",
        "QEMU_*",
        "?SAN_OPTIONS=*",
        "UBSAN_OPTIONS=*",
    };
    for (int i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], variable, 0) == 0)
            return true;
    return false;
}

static char **daemon_environment(void)
{
    size_t n = 0;
    while (environ && environ[n])
        n++;
    char **kept = calloc(n + 1, sizeof *kept);
    for (size_t i = 0, n_kept = 0; kept && i < n; i++)
        if (is_inherited(environ[i]))
            kept[n_kept++] = environ[i];
    return kept;
}

static bool spawn(const struct sockaddr_un *address, bool is_private, int messages, pid_t *pid,
                  struct error *err)
{
    AUTO_FREE char **environment = daemon_environment();
    if (!environment)
        return fail_memory(err);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, messages, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    sigset_t none, all;
    /* Before glibc 2.24, the child exits if the set has a signal that cannot be reset. */
    sigemptyset(&all);
    for (int signal = 1; signal <= SIGSYS; signal++)
        if (signal != SIGKILL && signal != SIGSTOP)
            sigaddset(&all, signal);
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    char *program = access(daemon_path, X_OK) == 0 ? daemon_path : "opkilnd";
    char *args[] = { program,
                     "--detach",
                     "--on-demand",
                     "--idle-exit",
                     is_private ? PRIVATE_IDLE_EXIT_SECONDS : IDLE_EXIT_SECONDS,
                     "--socket",
                     (char *)address->sun_path,
                     is_private ? "--private" : NULL,
                     NULL };
    int result = posix_spawnp(pid, program, &files, &attributes, args, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    char reason[128];
    return result == 0 ||
           fail(err, ERR_UNAVAILABLE,
                "no daemon is listening at %s, and opkilnd cannot be run from %s or PATH: %s",
                address->sun_path, daemon_path, strerror_r(result, reason, sizeof reason));
}

/* Collects what the spawned process prints until it exits. The pipe's closing is the usual sign of
 * that, but another thread's fork may be holding the pipe open. */
static bool await_exit(pid_t pid, int pipe, int timeout_ms, struct interrupt *interrupt,
                       struct text *said, struct error *err)
{
    int64_t deadline_ns = now_ns() + timeout_ms * INT64_C(1000000);
    while (interrupt_may_continue(interrupt, err) &&
           (now_ns() < deadline_ns ||
            fail(err, ERR_TIMEOUT, "the daemon did not start within %d ms", timeout_ms))) {
        if (poll(&(struct pollfd){ .fd = pipe, .events = POLLIN }, 1, INTERRUPT_PERIOD_MS) <= 0) {
            if (waitpid(pid, NULL, WNOHANG) != 0)
                return true;
            continue;
        }
        char bytes[512];
        ssize_t n = read(pipe, bytes, sizeof bytes);
        if (n <= 0) {
            TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
            return true;
        }
        text_add_bytes(said, bytes, (size_t)n);
    }
    kill(pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return false;
}

bool autostart(const struct sockaddr_un *address, bool is_private, int timeout_ms,
               struct interrupt *interrupt, struct error *refusal, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "start the daemon");
    AUTO_CLOSE int messages = ends[0];
    pid_t pid;
    bool spawned = spawn(address, is_private, ends[1], &pid, err);
    close(ends[1]);
    if (!spawned)
        return false;

    AUTO_TEXT struct text said = { 0 };
    if (!await_exit(pid, messages, timeout_ms, interrupt, &said, err))
        return false;
    if (said.size)
        error_set(refusal, ERR_UNAVAILABLE, "the daemon did not start: %.*s",
                  (int)strcspn(said.data, "\n"), said.data);
    return true;
}
