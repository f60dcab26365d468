/* The methods that change the registry: importing and removing records. */
#include "daemon/methods/registry_call.h"

#include "proto/interface.h"
#include "registry/store/change.h"

#include <inttypes.h>

struct file {
    const char *name;
    const char *text; /* or else `size` bytes of the memfd, from `offset` */
    int64_t offset;
    int64_t size;
    bool is_optional;
};

struct import_call {
    struct import_request request;
    struct file *files;
    int fd;
    struct text changes;  /* the items of a JSON array */
    struct text problems; /* likewise */
};

static void import_call_fini(struct import_call *import)
{
    free(import->files);
    text_fini(&import->changes);
    text_fini(&import->problems);
}

/* Only a memfd has seals, and reading one never waits on its sender, as a pipe could. */
static bool check_memfd(int fd, int64_t n_bytes, struct error *err)
{
    struct stat file;
    int seals = fd < 0 ? -1 : fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &file) < 0)
        return fail(
            err, ERR_BUFFER,
            "a file with a 'size' needs a memfd, sealed against shrinking, sent with the call");
    return file.st_size >= n_bytes ||
           fail(err, ERR_BUFFER, "the files have %" PRId64 " bytes, and the memfd only %" PRId64,
                n_bytes, (int64_t)file.st_size);
}

static bool read_file_entry(const cJSON *json, struct file *file, struct error *err)
{
    if (!cJSON_IsObject(json) || json_unknown_key(json, "name text size optional") ||
        !tree_get(json, "text") == !tree_get(json, "size"))
        return fail(err, ERR_ARGUMENT, "a file has a 'name', and either a 'text' or a 'size'");
    return json_get_string(json, "name", REQUIRED, &file->name, err) &&
           json_get_string(json, "text", OPTIONAL, &file->text, err) &&
           json_get_int(json, "size", OPTIONAL, &file->size, err) &&
           json_get_bool(json, "optional", OPTIONAL, &file->is_optional, err) &&
           (file->size >= 0 || fail(err, ERR_ARGUMENT, "a file's size cannot be negative")) &&
           (strlen(file->name) < PATH_MAX || fail(err, ERR_LIMIT, "a file's name is too long"));
}

static bool read_file_list(struct import_call *import, const cJSON *parameters, struct error *err)
{
    const cJSON *files = NULL, *json;
    if (!json_get_array(parameters, "files", REQUIRED, &files, err))
        return false;
    int n_files = cJSON_GetArraySize(files);
    if (n_files < 1 || n_files > MAX_IMPORT_FILES)
        return fail(err, n_files ? ERR_LIMIT : ERR_ARGUMENT, "an import has 1 to %d files, not %d",
                    MAX_IMPORT_FILES, n_files);
    import->files = calloc((size_t)n_files, sizeof *import->files);
    if (!import->files)
        return fail_memory(err);
    int64_t n_bytes = 0;
    cJSON_ArrayForEach (json, files) {
        struct file *file = &import->files[import->request.n_files++];
        if (!read_file_entry(json, file, err))
            return false;
        file->offset = n_bytes;
        n_bytes += file->size;
        if (n_bytes > MAX_IMPORT_BYTES)
            return fail(err, ERR_LIMIT, "an import has at most %d MiB", MAX_IMPORT_BYTES >> 20);
    }
    return n_bytes == 0 || check_memfd(import->fd, n_bytes, err);
}

/* A user's files may be larger than their records, but not so large as to hold up other changes. */
static bool apply_quotas(struct import_call *import, const struct user *user, struct error *err)
{
    enum { MAX_BLOAT = 2 };
    struct import_request *request = &import->request;
    if (user->is_admin)
        return true;
    request->max_records = user->most[QUOTA_RECORDS];
    request->max_bytes = user->most[QUOTA_RECORD_BYTES];
    const struct file *last = &import->files[request->n_files - 1];
    return (last->offset + last->size) / MAX_BLOAT <= request->max_bytes ||
           fail(err, ERR_LIMIT,
                "the files are over twice the quota 'record_bytes', of %" PRId64
                " bytes for each user",
                request->max_bytes);
}

static bool read_file(struct import_request *request, int index, const char **name,
                      struct text *contents, struct error *err)
{
    const struct import_call *import = CONTAINER_OF(request, struct import_call, request);
    const struct file *file = &import->files[index];
    *name = file->name;
    text_add(contents, file->text ? file->text : "");
    char *bytes = text_reserve(contents, (size_t)file->size);
    if (!bytes)
        return fail_memory(err);
    /* read() would depend on the file's offset, which the sender shares and may move. */
    if (file->size && pread(import->fd, bytes, (size_t)file->size, file->offset) != file->size)
        return fail_errno(err, "read %s from the memfd", file->name);
    text_set_size(contents, contents->size + (size_t)file->size);
    return true;
}

static bool is_optional(struct import_request *request, int index)
{
    return CONTAINER_OF(request, struct import_call, request)->files[index].is_optional;
}

static void put_problem(struct import_request *request, const struct import_problem *problem)
{
    struct text *list = &CONTAINER_OF(request, struct import_call, request)->problems;
    json_begin(list, NULL, '{');
    json_put_string(list, "file", problem->file);
    json_put_int(list, "line", problem->line);
    json_put_string(list, "field", problem->field);
    json_put_string(list, "message", problem->message);
    json_put_bool(list, "invalid", problem->is_invalid);
    json_end(list, '}');
}

static void put_change(struct import_request *request, const char *op_name, const char *imply_type,
                       const char *change)
{
    struct text *list = &CONTAINER_OF(request, struct import_call, request)->changes;
    json_begin(list, NULL, '{');
    json_put_string(list, "op_name", op_name);
    json_put_string(list, "imply_type", imply_type);
    json_put_string(list, "change", change);
    json_end(list, '}');
}

static bool import_ops(struct registry_call *pending, struct registry *registry, struct error *err)
{
    const struct call *call = pending->call;
    AUTO(import_call_fini) struct import_call import = {
        .request = { .catalog = USER_CATALOG,
                     .cancelled = call->is_oneway ? NULL : &call->connection->is_gone,
                     .read_file = read_file,
                     .is_optional = is_optional,
                     .on_problem = put_problem,
                     .on_change = put_change },
        .fd = call->fd,
    };
    struct import_request *request = &import.request;
    struct error refusal;
    if (!registry_call_may_change(call, &refusal))
        request->refusal = &refusal;
    if (!json_get_string(call->parameters, "catalog", OPTIONAL, &request->catalog, err) ||
        !json_get_bool(call->parameters, "skip_invalid", OPTIONAL, &request->skip_invalid, err) ||
        !read_file_list(&import, call->parameters, err) ||
        !apply_quotas(&import, pending->user, err))
        return false;

    struct import_counts counts;
    bool ok = registry_import(registry, request, &counts, err);
    pending->has_changed = counts.added + counts.replaced + counts.removed > 0;
    pending->has_details = counts.invalid > 0;
    struct text *reply = &pending->reply;
    json_put_string(reply, "catalog", request->catalog);
    json_put_bool(reply, "stored", ok);
    json_put_int(reply, "added", counts.added);
    json_put_int(reply, "replaced", counts.replaced);
    json_put_int(reply, "removed", counts.removed);
    json_put_int(reply, "unchanged", counts.unchanged);
    json_put_int(reply, "repeated", counts.repeated);
    json_put_int(reply, "invalid", counts.invalid);
    json_put_int(reply, "warnings", counts.warnings);
    json_put_items(reply, "changes", ok ? &import.changes : &(struct text){ 0 });
    json_put_items(reply, "problems", &import.problems);
    return ok;
}

static bool start_change(struct call *call, registry_call_fn *answer, struct error *err)
{
    const char *name = USER_CATALOG;
    if (!json_get_string(call->parameters, "catalog", OPTIONAL, &name, err) ||
        (strcmp(name, USER_CATALOG) != 0 &&
         !user_check_admin(call->connection->user, "change a catalogue other than " USER_CATALOG,
                           err)))
        return false;
    return registry_call_start(call, LANE_CHANGE, answer, err);
}

bool method_import_ops(struct call *call, struct error *err)
{
    return start_change(call, import_ops, err);
}

static bool remove_ops(struct registry_call *pending, struct registry *registry, struct error *err)
{
    const cJSON *parameters = pending->call->parameters;
    const char *catalog = USER_CATALOG, *ops[MAX_CALL_VALUES];
    int n_ops = 0;
    bool wants_all = false;
    if (!json_get_string(parameters, "catalog", OPTIONAL, &catalog, err) ||
        !json_get_bool(parameters, "all", OPTIONAL, &wants_all, err) ||
        !json_get_strings(parameters, "ops", OPTIONAL, COUNT_OF(ops), ops, &n_ops, err))
        return false;
    if (wants_all == (n_ops > 0))
        return fail(err, ERR_ARGUMENT, "give either 'ops' or 'all'");
    int64_t n_removed;
    if (!registry_call_may_change(pending->call, err) ||
        !registry_remove(registry, catalog, wants_all ? NULL : ops, n_ops, &n_removed, err))
        return false;
    pending->has_changed = true;
    json_put_string(&pending->reply, "catalog", catalog);
    json_put_int(&pending->reply, "removed", n_removed);
    return true;
}

bool method_remove_ops(struct call *call, struct error *err)
{
    return start_change(call, remove_ops, err);
}
