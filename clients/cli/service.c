/* The commands about the daemon itself: cache list, cache clear, status and stop. */
#include "output.h"
#include "query.h"

static void print_kernels(const cJSON *kernels)
{
    static const char *const headings[] = {
        "ID", "TARGET", "BYTES", "COMPILE", "CREATED", "KERNEL"
    };
    if (cJSON_GetArraySize(kernels) == 0) {
        puts("The cache is empty.");
        return;
    }
    struct table table = { .n_columns = COUNT_OF(headings) };
    for (int i = 0; i < COUNT_OF(headings); i++)
        table_add(&table, "%s", headings[i]);
    const cJSON *kernel;
    cJSON_ArrayForEach (kernel, kernels) {
        table_add_json(&table, field(kernel, "id"));
        table_add(&table, "%s/%s%s", text_of(field(kernel, "cpu")), text_of(field(kernel, "isa")),
                  cJSON_IsTrue(field(kernel, "usable")) ? "" : " (another build)");
        table_add_json(&table, field(kernel, "bytes"));
        table_add(&table, "%.1f ms", cJSON_GetNumberValue(field(kernel, "compile_us")) / 1000);
        table_add_json(&table, field(kernel, "created"));
        table_add_json(&table, field(kernel, "kernel"));
    }
    table_print(&table, "");
}

enum exit_status command_cache_list(opkiln_client *client, const struct arguments *args)
{
    return present(args, query(client, "ListCache", NULL), "kernels", print_kernels);
}

static void print_removed(const cJSON *reply)
{
    double n = cJSON_GetNumberValue(field(reply, "removed"));
    printf("Removed %.0f kernel%s.\n", n, n == 1 ? "" : "s");
}

enum exit_status command_cache_clear(opkiln_client *client, const struct arguments *args)
{
    return present(args, query(client, "ClearCache", NULL), NULL, print_removed);
}

static void print_status(const cJSON *status)
{
    struct table table = { .n_columns = 2 };
    const cJSON *value;
    cJSON_ArrayForEach (value, status) {
        table_add(&table, "%s", value->string);
        table_add_json(&table, value);
    }
    table_print(&table, "");
}

enum exit_status command_status(opkiln_client *client, const struct arguments *args)
{
    return present(args, query(client, "GetStatus", NULL), NULL, print_status);
}

enum exit_status command_stop(opkiln_client *client, const struct arguments *args)
{
    (void)args;
    opkiln_status status = opkiln_stop(client);
    enum exit_status exit_status = check(status);
    return status == OPKILN_UNAVAILABLE ? EXIT_DONE : exit_status; /* stopped is what was wanted */
}
