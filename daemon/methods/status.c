/* GetStatus. An admin sees every user and client, and anyone else only their own. */
#include "daemon/methods/methods.h"

#include "base/system.h"
#include "base/version.h"

enum { MAX_LISTED_CLIENTS = 100 };

/* The connections of one process. */
struct client {
    pid_t pid;
    uid_t uid;
    int64_t n_connections;
    int64_t n_calls;
    int64_t n_mapped_bytes;
};

static bool may_see(const struct user *asker, const struct user *user)
{
    return asker->is_admin || asker == user;
}

static int compare_identities(const void *left, const void *right)
{
    const struct client *a = left, *b = right;
    return a->pid != b->pid ? a->pid - b->pid : (a->uid > b->uid) - (a->uid < b->uid);
}

static int busiest_first(const void *left, const void *right)
{
    const struct client *a = left, *b = right;
    int order = (a->n_calls < b->n_calls) - (a->n_calls > b->n_calls);
    return order ? order : compare_identities(a, b);
}

/* `clients` has room for one entry per connection. Returns how many clients there are. */
static size_t gather_clients(const struct call *call, struct client *clients)
{
    size_t n_connections = 0, n_clients = 0;
    const struct connection *each;
    LIST_FOREACH(each, &service_of(call)->connections.open, link)
    if (may_see(call->connection->user, each->user))
        clients[n_connections++] =
            (struct client){ each->pid, each->user->uid, 1, each->n_calls, each->buffers.n_bytes };
    qsort(clients, n_connections, sizeof *clients, compare_identities);
    for (size_t i = 0; i < n_connections; i++) {
        if (n_clients == 0 || compare_identities(&clients[n_clients - 1], &clients[i]) != 0) {
            clients[n_clients++] = clients[i];
            continue;
        }
        struct client *client = &clients[n_clients - 1];
        client->n_connections++;
        client->n_calls += clients[i].n_calls;
        client->n_mapped_bytes += clients[i].n_mapped_bytes;
    }
    qsort(clients, n_clients, sizeof *clients, busiest_first);
    return n_clients;
}

static void put_clients(struct text *reply, const struct call *call)
{
    AUTO_FREE struct client *clients =
        calloc((size_t)service_of(call)->connections.n_open + 1, sizeof *clients);
    size_t n_clients = clients ? gather_clients(call, clients) : 0;
    json_begin(reply, "clients", '[');
    for (size_t i = 0; i < n_clients && i < MAX_LISTED_CLIENTS; i++) {
        json_begin(reply, NULL, '{');
        json_put_int(reply, "pid", clients[i].pid);
        json_put_int(reply, "uid", clients[i].uid);
        json_put_int(reply, "connections", clients[i].n_connections);
        json_put_int(reply, "calls", clients[i].n_calls);
        json_put_int(reply, "mapped_bytes", clients[i].n_mapped_bytes);
        json_end(reply, '}');
    }
    json_end(reply, ']');
    reply->failed |= !clients;
}

static void put_amounts(struct text *reply, const char *key, const int64_t *amounts, int n)
{
    json_begin(reply, key, '{');
    for (int i = 0; i < n; i++)
        json_put_int(reply, quotas[i].name, amounts[i]);
    json_end(reply, '}');
}

static void put_users(struct text *reply, const struct call *call)
{
    struct user *user;
    json_begin(reply, "users", '[');
    LIST_FOREACH(user, &service_of(call)->connections.users, link)
    {
        if (!may_see(call->connection->user, user))
            continue;
        user_keep_time(user);
        json_begin(reply, NULL, '{');
        json_put_int(reply, "uid", user->uid);
        json_put_int(reply, "refusals", user->n_refusals);
        int64_t used[N_QUOTAS];
        for (int i = 0; i < N_QUOTAS; i++)
            used[i] = user->used[i];
        put_amounts(reply, "used", used, QUOTA_RECORDS);
        json_end(reply, '}');
    }
    json_end(reply, ']');
}

static void put_settings(struct text *reply, const struct call *call)
{
    const struct service *service = service_of(call);
    const struct config *config = service->config;
    json_put_int(reply, "pid", getpid());
    json_put_string(reply, "version", VERSION);
    json_put_string(reply, "socket", config->address.sun_path);
    json_put_bool(reply, "system", config->is_system);
    json_put_string(reply, "state_dir", config->state_dir);
    if (service->records.is_in_memory)
        json_put_string(reply, "state_problem", service->records.problem.message);
    put_target(reply, call->connection->target);
    json_put_string(reply, "generator", generator_id);
    json_put_int(reply, "threads", config->n_threads);
    json_put_int(reply, "uptime_ms", (now_ns() - service->started_ns) / 1000000);
}

static void put_kernels(struct text *reply, const struct service *service)
{
    const struct jit *jit = &service->jit;
    int64_t pids[MAX_WORKERS];
    json_put_ints(reply, "workers", workers_pids(&jit->workers, pids), pids);
    json_put_int(reply, "compiles", jit->compile_times.n_samples);
    json_put_int(reply, "failed_compiles", jit->n_failed_compiles);
    json_put_int(reply, "shared_compiles", jit->n_shared_compiles);
    json_put_int(reply, "cache_hits", jit->n_cache_hits);
    json_put_int(reply, "cache_misses", jit->n_cache_misses);
    json_put_int(reply, "kernels_in_memory", jit->memory.n_kernels);
    json_put_int(reply, "kernels_on_disk", jit->cache_counts.n_entries);
    json_put_int(reply, "cache_bytes", jit->cache_counts.n_bytes);
    json_put_int(reply, "cache_limit_bytes", service->config->max_cache_bytes);
    json_put_int(reply, "cache_evictions", jit->cache_counts.n_evicted);
    json_put_int(reply, "cache_damage", jit->cache_counts.n_damaged);
    json_put_int(reply, "cache_write_failures", jit->n_write_failures);
}

bool method_get_status(struct call *call, struct error *err)
{
    (void)err;
    const struct service *service = service_of(call);
    struct text *reply = call_reply(call);
    put_settings(reply, call);
    json_put_int(reply, "connections", service->connections.n_open);
    json_put_int(reply, "refused_connections", service->listener.n_refused);
    json_put_int(reply, "calls", service->connections.n_calls);
    json_put_int(reply, "runs", service->n_runs);
    put_kernels(reply, service);
    json_begin(reply, "times", '{');
    histogram_write(reply, "compile", &service->jit.compile_times);
    histogram_write(reply, "run", &service->run_times);
    histogram_write(reply, "image", &service->image_times);
    histogram_write(reply, "other", &service->connections.call_times);
    json_end(reply, '}');
    put_clients(reply, call);
    put_users(reply, call);
    if (service->config->is_system)
        put_amounts(reply, "quotas", service->config->quotas, N_QUOTAS);
    call_finish(call);
    return true;
}
