#include "daemon/process/config.h"

#include "base/cleanup.h"
#include "base/system.h"
#include "base/version.h"
#include "daemon/process/inheritance.h"
#include "daemon/process/log.h"
#include "daemon/process/systemd.h"
#include "proto/state_folder.h"
#include "runtime/limits.h"

#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define SYSTEM_STATE_DIR "/var/lib/opkiln"

enum { DEFAULT_CACHE_BYTES = 256 << 20, MIN_CACHE_BYTES = 64 << 10 };

static const char help[] =
    "Usage: opkilnd [OPTION]...\n"
    "Keep operator records, compile and cache their kernels, and serve both on a Unix socket.\n"
    "Clients start a daemon when they find none, so there is seldom a need to run this.\n"
    "\n"
    "  --socket PATH              default: $OPKILN_SOCKET, or $XDG_RUNTIME_DIR/opkiln/socket\n"
    "  --state-dir DIR            default: $OPKILN_STATE_DIR, or $XDG_STATE_HOME/opkiln\n"
    "  --cache-size SIZE          the most for cache.db; default: $OPKILN_CACHE_SIZE, or 256M\n"
    "  --system                   serve all users, at " SYSTEM_SOCKET " from " SYSTEM_STATE_DIR "\n"
    "  --quota NAME=SIZE          with --system, set one of the quotas below; may be repeated\n"
    "  --detach                   go to the background once ready, logging to DIR/daemon.log\n"
    "  --idle-exit SECONDS        exit after this long with no client (default 0: never)\n"
    "  --worker-idle SECONDS      end a compile worker after this long with no job (default 30)\n"
    "  --compile-timeout SECONDS  fail a compile that takes longer (default 20)\n"
    "  --stall-timeout SECONDS    let a change end a listing that is unread so long (default 60)\n"
    "  --on-demand                for libopkiln: shed the limits of the client that starts it\n"
    "  --private                  for libopkiln: serve from a copy of the state, and store "
    "nothing\n"
    "  --help, --version\n"
    "\n"
    "OPKILN_THREADS limits the threads of a served run. OPKILN_CPU, an LLVM CPU name such as\n"
    "x86-64-v3, is the target for clients that name none. A SIZE may end in K, M, G or T.\n"
    "\n"
    "Quotas, for each user but root and the daemon's owner:\n";

static const struct option options[] = {
    { "socket", required_argument, NULL, 's' },
    { "state-dir", required_argument, NULL, 'd' },
    { "cache-size", required_argument, NULL, 'c' },
    { "system", no_argument, NULL, 'S' },
    { "quota", required_argument, NULL, 'q' },
    { "detach", no_argument, NULL, 'D' },
    { "on-demand", no_argument, NULL, 'O' },
    { "private", no_argument, NULL, 'P' },
    { "idle-exit", required_argument, NULL, 'i' },
    { "worker-idle", required_argument, NULL, 'w' },
    { "compile-timeout", required_argument, NULL, 't' },
    { "stall-timeout", required_argument, NULL, 'l' },
    { "help", no_argument, NULL, 'h' },
    { "version", no_argument, NULL, 'V' },
    { 0 },
};

static _Noreturn void wrong_usage(const char *problem, const char *word)
{
    log_line(LEVEL_ERROR, "%s '%s'; see opkilnd --help", problem, word);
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

/* Such as 4096, 64K, 1.5G or 256MiB, all in powers of 1024. */
static int64_t parse_size(const char *size)
{
    static const char units[] = "KMGT";
    char *end;
    double value = strtod(size, &end);
    bool has_number = end > size;
    end += *end == ' ';
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        value *= (double)(INT64_C(1) << 10 * (unit - units + 1));
        end += 1 + (end[1] == 'i');
    }
    end += toupper((unsigned char)*end) == 'B';
    if (!has_number || *end || !(value >= 1 && value < 0x1p62))
        wrong_usage("expected a size above 0, such as 4096 or 256M, not", size);
    return (int64_t)value;
}

static int64_t parse_cache_size(const char *size)
{
    int64_t n_bytes = size ? parse_size(size) : DEFAULT_CACHE_BYTES;
    if (n_bytes < MIN_CACHE_BYTES)
        wrong_usage("the cache's size must be at least 64K, not", size);
    return n_bytes;
}

static void set_quota(struct config *config, const char *setting)
{
    for (int i = 0; i < N_QUOTAS; i++) {
        size_t length = strlen(quotas[i].name);
        if (strncmp(setting, quotas[i].name, length) == 0 && setting[length] == '=') {
            config->quotas[i] = parse_size(setting + length + 1);
            return;
        }
    }
    wrong_usage("expected a quota's NAME=SIZE, not", setting);
}

static void print_help(void)
{
    fputs(help, stdout);
    for (int i = 0; i < N_QUOTAS; i++) {
        int64_t amount = quotas[i].fallback;
        const char *unit = amount % (1 << 30) == 0 ? "G" : amount % (1 << 20) == 0 ? "M" : "";
        printf("  %-26s %s (default %" PRId64 "%s)\n", quotas[i].name, quotas[i].unit,
               amount >> (*unit == 'G' ? 30
                          : *unit      ? 20
                                       : 0),
               unit);
    }
}

static bool find_socket(const char *given, struct config *config, struct error *err)
{
    config->listener = -1;
    if (!config->detach && !systemd_take_listener(&config->listener, &config->address, err))
        return false;
    if (config->is_on_demand && given && given[0] == '@') {
        config->address.sun_family = AF_UNIX;
        snprintf(config->address.sun_path, sizeof config->address.sun_path, "%s", given);
        return true;
    }
    if (config->is_system && !address_named(given))
        given = SYSTEM_SOCKET;
    return config->listener >= 0 || address_find(given, &config->address, err);
}

static bool find_state_dir(const char *given, struct config *config, struct error *err)
{
    if (config->is_system && !(given && *given))
        given = env_get("OPKILN_STATE_DIR") ?: SYSTEM_STATE_DIR;
    return state_folder_find(given, config->state_dir, err);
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
    *config = (struct config){ .worker_idle_ms = 30000,
                               .compile_timeout_ms = 20000,
                               .stall_timeout_ms = 60000 };
    for (int i = 0; i < N_QUOTAS; i++)
        config->quotas[i] = quotas[i].fallback;
    const char *socket = NULL, *state_dir = NULL, *quota = NULL;
    const char *cache_size = env_get("OPKILN_CACHE_SIZE");
    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        switch (option) {
        case 's':
            socket = optarg;
            break;
        case 'd':
            state_dir = optarg;
            break;
        case 'c':
            cache_size = optarg;
            break;
        case 'S':
            config->is_system = true;
            break;
        case 'q':
            quota = optarg;
            set_quota(config, quota);
            break;
        case 'l':
            config->stall_timeout_ms = parse_duration(optarg);
            break;
        case 'D':
            config->detach = true;
            break;
        case 'O':
            config->is_on_demand = true;
            break;
        case 'P':
            config->is_private = true;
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
            print_help();
            exit(0);
        case 'V':
            puts("opkilnd " VERSION);
            exit(0);
        default:
            wrong_usage(option == ':' ? "a value must follow" : "unknown option", argv[optind - 1]);
        }
    }
    if (optind < argc)
        wrong_usage("unexpected argument", argv[optind]);
    if (quota && !config->is_system)
        wrong_usage("only --system has quotas such as", quota);
    config->max_cache_bytes = parse_cache_size(cache_size);

    if (config->is_on_demand) /* before the processors are counted */
        inheritance_drop();
    struct target target;
    config->cpu = env_get("OPKILN_CPU");
    return target_parse(config->cpu, isa_of_host(), &target, err) &&
           limits_default_threads(&config->n_threads, err) && find_socket(socket, config, err) &&
           find_state_dir(state_dir, config, err) && find_worker(config->worker_path, err);
}
