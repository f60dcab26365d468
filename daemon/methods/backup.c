/* The methods that back up and restore the whole registry, with every user's catalogues. */
#include "daemon/methods/registry_call.h"

#include "daemon/process/log.h"

#include <inttypes.h>

static void put_totals(struct text *reply, struct backup_totals totals)
{
    json_put_int(reply, "catalogs", totals.n_catalogs);
    json_put_int(reply, "records", totals.n_records);
}

static bool back_up(struct registry_call *pending, struct registry *registry, struct error *err)
{
    struct backup_totals totals;
    pending->fd = registry_back_up(registry, &totals, err);
    if (pending->fd < 0)
        return false;
    json_put_int(&pending->reply, "fd", 0);
    put_totals(&pending->reply, totals);
    json_put_string(&pending->reply, "state_dir", pending->records->home->config->state_dir);
    return true;
}

bool method_backup(struct call *call, struct error *err)
{
    return user_check_admin(call->connection->user,
                            "back up the registry, which has every user's records", err) &&
           registry_call_start(call, LANE_QUERY, back_up, err);
}

static bool restore(struct registry_call *pending, struct registry *none, struct error *err)
{
    (void)none;
    const cJSON *parameters = pending->call->parameters;
    struct backup_file file = { "the file", pending->call->fd };
    struct backup_totals totals;
    bool was_replaced = false;
    if (!json_get_string(parameters, "name", OPTIONAL, &file.name, err) ||
        !json_get_int(parameters, "log_size", OPTIONAL, &file.log_bytes, err))
        return false;
    bool ok = records_restore(pending->records, &file, &totals, &was_replaced, err);
    pending->has_changed = ok || was_replaced;
    if (!ok)
        return false;
    log_line(LEVEL_INFO, "uid %u restored %" PRId64 " records", pending->user->uid,
             totals.n_records);
    put_totals(&pending->reply, totals);
    struct path kept = home_path(pending->records->home, "registry.db" REPLACED_ENDING);
    if (was_replaced && access(kept.chars, F_OK) == 0)
        json_put_string(&pending->reply, "kept", kept.chars);
    return true;
}

bool method_restore(struct call *call, struct error *err)
{
    return user_check_admin(call->connection->user, "restore the registry", err) &&
           registry_call_may_change(call, err) &&
           registry_call_start_unconnected(call, restore, err);
}
