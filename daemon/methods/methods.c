/* The table of methods, and those that are answered at once. */
#include "daemon/methods/methods.h"

#include "base/version.h"
#include "proto/interface.h"

#include <inttypes.h>

static const struct {
    const char *name;
    const char *description;
} interfaces[] = {
    { OPKILN_INTERFACE, opkiln_interface_text },
    { SERVICE_INTERFACE, service_interface_text },
};

void put_target(struct text *reply, struct target target)
{
    json_put_string(reply, "cpu", target_cpu_name(target));
    json_put_string(reply, "isa", isas[target.isa].name);
}

static bool get_info(struct call *call, struct error *err)
{
    (void)err;
    struct text *reply = call_reply(call);
    json_put_string(reply, "vendor", "opkiln");
    json_put_string(reply, "product", "opkilnd");
    json_put_string(reply, "version", VERSION);
    json_put_string(reply, "url", "");
    json_begin(reply, "interfaces", '[');
    for (int i = 0; i < COUNT_OF(interfaces); i++)
        json_put_string(reply, NULL, interfaces[i].name);
    json_end(reply, ']');
    call_finish(call);
    return true;
}

/* NULL if the first `length` bytes of `name` are no interface of ours. */
static const char *describe_interface(const char *name, size_t length)
{
    for (int i = 0; i < COUNT_OF(interfaces); i++)
        if (strlen(interfaces[i].name) == length && memcmp(interfaces[i].name, name, length) == 0)
            return interfaces[i].description;
    return NULL;
}

static bool get_interface_description(struct call *call, struct error *err)
{
    const char *name = "";
    if (!json_get_string(call->parameters, "interface", REQUIRED, &name, err))
        return false;
    const char *description = describe_interface(name, strlen(name));
    if (description) {
        json_put_string(call_reply(call), "description", description);
        call_finish(call);
    } else {
        call_fail_service(call, "InterfaceNotFound", "interface", name);
    }
    return true;
}

static bool hello(struct call *call, struct error *err)
{
    struct connection *connection = call->connection;
    const struct config *config = service_of(call)->config;
    enum isa isa = isa_of_host();
    const char *isa_name = isas[isa].name, *cpu = config->cpu;
    int64_t n_threads = config->n_threads;
    bool is_strict = false;
    struct target target;
    if (!json_get_bool(call->parameters, "strict", OPTIONAL, &is_strict, err) ||
        !json_get_string(call->parameters, "isa", OPTIONAL, &isa_name, err) ||
        !json_get_string(call->parameters, "cpu", OPTIONAL, &cpu, err) ||
        !json_get_int(call->parameters, "threads", OPTIONAL, &n_threads, err) ||
        !isa_parse(isa_name, &isa, err) || !isa_limit_to_host(&isa, err) ||
        !target_parse(cpu, isa, &target, err))
        return false;
    if (n_threads < 1)
        return fail(err, ERR_ARGUMENT, "threads must be at least 1, not %" PRId64, n_threads);
    int generation = fcntl(service_of(call)->home->generation.reader, F_DUPFD_CLOEXEC, 0);
    if (generation < 0)
        return fail_errno(err, "share the generation counter");

    connection->target = target;
    connection->n_threads = (int)min_i64(n_threads, config->n_threads);
    struct text *reply = call_reply(call);
    json_put_string(reply, "version", VERSION);
    json_put_int(reply, "abi", LAUNCH_ABI);
    put_target(reply, target);
    json_put_bool(reply, "system", config->is_system);
    json_put_int(reply, "fd", 0);
    call_finish_with_fd(call, generation, is_strict ? 0 : MESSAGE_HAS_FD);
    return true;
}

static bool register_buffer(struct call *call, struct error *err)
{
    if (call->fd < 0)
        return fail(err, ERR_BUFFER, "send a memfd with the call, and the parameter \"fd\": 0");
    const struct buffer *buffer = buffers_register(&call->connection->buffers, call->fd, err);
    if (!buffer)
        return false;
    struct text *reply = call_reply(call);
    json_put_int(reply, "buffer", buffer->handle);
    json_put_int(reply, "size", buffer->size);
    call_finish(call);
    return true;
}

static bool release_buffer(struct call *call, struct error *err)
{
    struct connection *connection = call->connection;
    int64_t handle = 0;
    if (!json_get_int(call->parameters, "buffer", REQUIRED, &handle, err) ||
        !buffers_release(&connection->buffers, &service_of(call)->loop, handle, err))
        return false;
    call_reply(call);
    call_finish(call);
    return true;
}

static bool stop(struct call *call, struct error *err)
{
    if (!user_check_admin(call->connection->user, "stop the daemon", err))
        return false;
    service_of(call)->stop(service_of(call), "a client asked it to");
    call_reply(call);
    call_finish(call);
    return true;
}

/* A call that waits for its operator's record. */
struct record_call {
    struct call *call;
    method_fn *handle;
    struct records_waiter waiter;
};

static void on_record(struct records_waiter *waiter, struct held_record *record,
                      const struct error *err)
{
    AUTO_FREE struct record_call *pending = CONTAINER_OF(waiter, struct record_call, waiter);
    struct error failure;
    if (record)
        pending->call->record = held_record_ref(record);
    if (!record || !pending->handle(pending->call, &failure))
        call_fail(pending->call, record ? &failure : err);
}

/* Calls `handle` once `call->record` is the one that the parameters name; at once, and
 * with none, if there is no `op`. */
static bool with_record(struct call *call, method_fn *handle, struct error *err)
{
    struct lookup lookup = { 0 };
    if (!json_get_string(call->parameters, "op", OPTIONAL, &lookup.op, err) ||
        !json_get_bool(call->parameters, "dynamic", OPTIONAL, &lookup.is_dynamic, err) ||
        !json_get_string(call->parameters, "catalog", OPTIONAL, &lookup.catalog, err) ||
        !json_get_string(call->parameters, "backend", OPTIONAL, &lookup.backend, err))
        return false;
    if (!lookup.op)
        return handle(call, err);
    struct record_call *pending = malloc(sizeof *pending);
    if (!pending)
        return fail_memory(err);
    *pending = (struct record_call){ call, handle, { on_record } };
    records_get(&service_of(call)->records, call->connection->user, lookup, &pending->waiter);
    return true;
}

#define REQUEST_PARAMETERS                                                                         \
    "op catalog dynamic expression names inputs attrs rules out outs out_dtype only_count "        \
    "static_shape backend"
#define FILTER_PARAMETERS "name dtype format pattern backend dynamic_shape runnable"

static const struct method {
    const char *name;
    const char *parameters;
    method_fn *handle;
    bool needs_record;
} methods[] = {
    { OPKILN_INTERFACE ".Run", REQUEST_PARAMETERS " timeout_ms", method_run, true },
    { OPKILN_INTERFACE ".Explain", REQUEST_PARAMETERS " target", method_explain, true },
    { OPKILN_INTERFACE ".RegisterBuffer", "fd", register_buffer },
    { OPKILN_INTERFACE ".ReleaseBuffer", "buffer", release_buffer },
    { OPKILN_INTERFACE ".PrepareSet", "members", method_prepare_set },
    { OPKILN_INTERFACE ".ReleaseSet", "set", method_release_set },
    { OPKILN_INTERFACE ".ListCatalogs", "", method_list_catalogs },
    { OPKILN_INTERFACE ".ListOps", "catalog " FILTER_PARAMETERS " brief", method_list_ops },
    { OPKILN_INTERFACE ".CheckFilter", "catalog " FILTER_PARAMETERS, method_check_filter },
    { OPKILN_INTERFACE ".GetOp", "op catalog dynamic backend all", method_get_op },
    { OPKILN_INTERFACE ".SelectOp", "op inputs catalog backend out_dtypes attrs prefer",
      method_select_op },
    { OPKILN_INTERFACE ".DiffOps", "old new name backend", method_diff_ops },
    { OPKILN_INTERFACE ".ImportOps", "files catalog skip_invalid fd", method_import_ops },
    { OPKILN_INTERFACE ".ExportOps", "catalog " FILTER_PARAMETERS, method_export_ops },
    { OPKILN_INTERFACE ".RemoveOps", "ops catalog all", method_remove_ops },
    { OPKILN_INTERFACE ".Backup", "", method_backup },
    { OPKILN_INTERFACE ".Restore", "fd name log_size", method_restore },
    { OPKILN_INTERFACE ".ListCache", "", method_list_cache },
    { OPKILN_INTERFACE ".GetCachedKernel", "id", method_get_cached_kernel },
    { OPKILN_INTERFACE ".Warm", REQUEST_PARAMETERS " target", method_warm, true },
    { OPKILN_INTERFACE ".ClearCache", "", method_clear_cache },
    { OPKILN_INTERFACE ".GetStatus", "", method_get_status },
    { OPKILN_INTERFACE ".Stop", "", stop },
    { OPKILN_INTERFACE ".Hello", "isa cpu threads strict", hello },
    { OPKILN_INTERFACE ".GetImage", "abi key later", method_get_image },
    { SERVICE_INTERFACE ".GetInfo", "", get_info },
    { SERVICE_INTERFACE ".GetInterfaceDescription", "interface", get_interface_description },
};

bool methods_dispatch(struct call *call, const char *method, struct error *err)
{
    for (int i = 0; i < COUNT_OF(methods); i++) {
        if (strcmp(method, methods[i].name) != 0)
            continue;
        const char *unknown = json_unknown_key(call->parameters, methods[i].parameters);
        if (!unknown)
            return methods[i].needs_record ? with_record(call, methods[i].handle, err)
                                           : methods[i].handle(call, err);
        call_fail_service(call, "InvalidParameter", "parameter", unknown);
        return true;
    }

    char *dot = strrchr(method, '.');
    if (dot && !describe_interface(method, (size_t)(dot - method))) {
        AUTO_FREE char *interface = strndup(method, (size_t)(dot - method));
        call_fail_service(call, "InterfaceNotFound", "interface", interface ? interface : method);
    } else {
        call_fail_service(call, "MethodNotFound", "method", method);
    }
    return true;
}
