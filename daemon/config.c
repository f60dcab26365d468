#include "daemon/config.h"

#include "base/cleanup.h"
#include "base/system.h"
#include "base/version.h"
#include "daemon/log.h"
#include "ops/pool.h"

#include <getopt.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>

static const char help[] =
    "Usage: opkilnd [OPTION]...\n"
    "Keep operator records, compile and cache their kernels, and serve both on a Unix socket.\n"
    "Clients start a daemon when they find none, so there is seldom a need to run this.\n"
    "\n"
    "  --socket PATH              default: $OPKILN_SOCKET, or $XDG_RUNTIME_DIR/opkiln/socket\n"
    "  --state-dir DIR            default: $OPKILN_STATE_DIR, or $XDG_STATE_HOME/opkiln\n"
    "  --detach                   go to the background once ready, logging to DIR/daemon.log\n"
    "  --idle-exit SECONDS        exit after this long with no client (default 0: never)\n"
    "  --worker-idle SECONDS      end a compile worker after this long with no job (default 30)\n"
    "  --compile-timeout SECONDS  fail a compile that takes longer (default 20)\n"
    "  --help, --version\n"
    "\n"
    "OPKILN_THREADS limits the threads of a served run. OPKILN_CPU, an LLVM CPU name such as\n"
    "x86-64-v3, is the target for clients that name none.\n";

static const struct option options[] = {
    { "socket", required_argument, NULL, 's' },
    { "state-dir", required_argument, NULL, 'd' },
    { "detach", no_argument, NULL, 'D' },
    { "idle-exit", required_argument, NULL, 'i' },
    { "worker-idle", required_argument, NULL, 'w' },
    { "compile-timeout", required_argument, NULL, 't' },
    { "help", no_argument, NULL, 'h' },
    { "version", no_argument, NULL, 'V' },
    { 0 },
};

static _Noreturn void wrong_usage(const char *problem, const char *word)
{
    log_line("%s '%s'; see opkilnd --help", problem, word);
    exit(2);
}

static uint64_t parse_duration(const char *seconds)
{
    char *end;
    double value = strtod(seconds, &end);
    if (end == seconds || *end || !(value >= 0 && value < 1e9))
        wrong_usage("expected a number of seconds, not", seconds);
    return (uint64_t)(value * 1000 + 0.999);
}

static bool find_state_dir(const char *given, char state_dir[static PATH_MAX], struct error *err)
{
    if (!given || !*given)
        given = env_get("OPKILN_STATE_DIR");
    if (given)
        return path_make_absolute(given, state_dir, err);

    const char *state_home = env_get("XDG_STATE_HOME");
    if (state_home && state_home[0] == '/') {
        snprintf(state_dir, PATH_MAX, "%s/opkiln", state_home);
        return true;
    }
    const char *home = env_get("HOME");
    const struct passwd *user = home ? NULL : getpwuid(geteuid());
    if (!home && !user)
        return fail(err, ERR_ARGUMENT, "there is no home folder; set OPKILN_STATE_DIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/.local/state/opkiln", home ? home : user->pw_dir);
    return path_make_absolute(path, state_dir, err);
}

/* The worker is installed beside the daemon. */
static bool find_worker(char path[static PATH_MAX], struct error *err)
{
    static const char name[] = "opkiln-worker";
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - sizeof name);
    char *slash = length > 0 ? memrchr(path, '/', (size_t)length) : NULL;
    if (!slash)
        return fail_errno(err, "find the daemon's own folder");
    memcpy(slash + 1, name, sizeof name);
    return true;
}

bool config_read(struct config *config, int argc, char **argv, struct error *err)
{
    *config = (struct config){ .worker_idle_ms = 30000, .compile_timeout_ms = 20000 };
    const char *socket = NULL, *state_dir = NULL;
    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        switch (option) {
        case 's':
            socket = optarg;
            break;
        case 'd':
            state_dir = optarg;
            break;
        case 'D':
            config->detach = true;
            break;
        case 'i':
            config->idle_exit_ms = parse_duration(optarg);
            break;
        case 'w':
            config->worker_idle_ms = parse_duration(optarg);
            break;
        case 't':
            config->compile_timeout_ms = parse_duration(optarg);
            break;
        case 'h':
        case 'V':
            fputs(option == 'h' ? help : "opkilnd " VERSION "\n", stdout);
            exit(0);
        default:
            wrong_usage(option == ':' ? "a value must follow" : "unknown option", argv[optind - 1]);
        }
    }
    if (optind < argc)
        wrong_usage("unexpected argument", argv[optind]);

    struct target target;
    config->cpu = env_get("OPKILN_CPU");
    return target_parse(config->cpu, isa_of_host(), &target, err) &&
           pool_default_threads(&config->n_threads, err) &&
           address_find(socket, &config->address, err) &&
           find_state_dir(state_dir, config->state_dir, err) &&
           find_worker(config->worker_path, err);
}
