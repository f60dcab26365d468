/* Opens and closes clients, and keeps them whole across a fork. */
#include "base/system.h"
#include "clients/c/link.h"
#include "runtime/limits.h"

#include <stdio.h>

enum { DEFAULT_TIMEOUT_MS = 60000 };

static pthread_mutex_t clients_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, opkiln_client) clients;

/* Holding every lock across a fork gives the child each client in a whole state. */
static void before_fork(void)
{
    opkiln_client *client;
    pthread_mutex_lock(&clients_lock);
    LIST_FOREACH(client, &clients, sibling)
    pthread_mutex_lock(&client->lock);
}

static void after_fork(void)
{
    opkiln_client *client;
    LIST_FOREACH(client, &clients, sibling)
    pthread_mutex_unlock(&client->lock);
    pthread_mutex_unlock(&clients_lock);
}

static void after_fork_in_parent(void)
{
    opkiln_client *client;
    LIST_FOREACH(client, &clients, sibling)
    client->heap.n_forks++;
    after_fork();
}

static void after_fork_in_child(void)
{
    opkiln_client *client;
    LIST_FOREACH(client, &clients, sibling)
    {
        links_disown(client);
        shared_disown(&client->heap);
    }
    after_fork();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* Job schedulers and joblib limit every library by OpenMP's setting. It may be a list, for nested
 * loops. One that is no number is not ours to refuse. */
static int openmp_threads(void)
{
    const char *setting = env_get("OPKILN_THREADS") ? NULL : env_get("OMP_NUM_THREADS");
    return setting ? (int)min_i64(max_i64(strtol(setting, NULL, 10), 0), MAX_THREADS) : 0;
}

static bool configure(opkiln_client *client, const opkiln_options *options, struct error *err)
{
    if (!check_struct(options, opkiln_options, err))
        return false;
    if (options->flags & ~(unsigned)(OPKILN_NO_AUTOSTART | OPKILN_TRUST_SYSTEM))
        return fail(err, ERR_ARGUMENT, "the options have unknown flags %#x", options->flags);
    if (options->threads < 0 || options->threads > MAX_THREADS)
        return fail(err, ERR_ARGUMENT, "threads must be from 0 to %d, not %d", MAX_THREADS,
                    options->threads);
    if (options->timeout_ms < 0)
        return fail(err, ERR_ARGUMENT, "timeout_ms cannot be %d", options->timeout_ms);

    const char *cpu = options->cpu ? options->cpu : env_get("OPKILN_CPU");
    struct target target;
    if (!target_parse(cpu, isa_of_host(), &target, err))
        return false;
    snprintf(client->cpu, sizeof client->cpu, "%s", cpu ? cpu : "");
    bool may_start = !(options->flags & OPKILN_NO_AUTOSTART) && env_flag("OPKILN_AUTOSTART", true);
    client->trusts_system =
        options->flags & OPKILN_TRUST_SYSTEM || env_flag("OPKILN_TRUST_SYSTEM", false);
    client->timeout_ms = options->timeout_ms ? options->timeout_ms : DEFAULT_TIMEOUT_MS;
    client->n_threads = options->threads ?: openmp_threads();
    return (client->n_threads || limits_default_threads(&client->n_threads, err)) &&
           reach_init(&client->reach, options->socket, may_start, client->timeout_ms, err);
}

static bool open_client(const opkiln_options *options, opkiln_client **result, struct error *err)
{
    AUTO_FREE opkiln_client *client = calloc(1, sizeof *client);
    if (!client)
        return fail_memory(err);
    if (!configure(client, options ? options : &(opkiln_options)OPKILN_OPTIONS, err))
        return false;
    generation_init(&client->generation);
    pthread_mutex_init(&client->lock, NULL);

    pthread_mutex_lock(&clients_lock);
    LIST_INSERT_HEAD(&clients, client, sibling);
    pthread_mutex_unlock(&clients_lock);
    *result = take(client);
    return true;
}

opkiln_status opkiln_open(const opkiln_options *options, opkiln_client **client)
{
    struct error err;
    return outcome(require(client, &err) && open_client(options, client, &err), &err);
}

void opkiln_close(opkiln_client *client)
{
    if (!client)
        return;
    pthread_mutex_lock(&clients_lock);
    LIST_REMOVE(client, sibling);
    pthread_mutex_unlock(&clients_lock);

    ref_table_clear(client->plans, COUNT_OF(client->plans));
    links_close_idle(client);
    shared_fini(&client->heap);
    ref_table_clear(client->records, COUNT_OF(client->records));
    kernel_table_clear(&client->kernels);
    generation_fini(&client->generation);
    pthread_mutex_destroy(&client->lock);
    free(client);
}

int32_t opkiln_threads(const opkiln_client *client)
{
    return client ? client->n_threads : 0;
}

opkiln_status opkiln_alloc(opkiln_client *client, size_t size, void **data)
{
    struct error err;
    if (!require(client, &err) || !require(data, &err))
        return report(&err);
    pthread_mutex_lock(&client->lock);
    bool ok = shared_alloc(&client->heap, size, data, &err);
    pthread_mutex_unlock(&client->lock);
    return outcome(ok, &err);
}

opkiln_status opkiln_free(opkiln_client *client, void *data)
{
    struct error err;
    if (!require(client, &err))
        return report(&err);
    pthread_mutex_lock(&client->lock);
    bool ok = !data || shared_free(&client->heap, data, &err);
    pthread_mutex_unlock(&client->lock);
    return outcome(ok, &err);
}
