/* opkiln cache list, show and clear */
#include "output.h"
#include "query.h"
#include "table.h"

#include <stdlib.h>
#include <string.h>

static void add_target(struct table *table, const cJSON *kernel)
{
    table_add(table, "%s/%s%s", text_of(field(kernel, "cpu")), text_of(field(kernel, "isa")),
              cJSON_IsTrue(field(kernel, "usable")) ? "" : " (another build or machine)");
}

static void print_kernels(const cJSON *kernels)
{
    if (cJSON_GetArraySize(kernels) == 0) {
        puts("The cache is empty.");
        return;
    }
    struct table table = { 0 };
    table_add_headings(&table, "ID|TARGET|BYTES|COMPILE|LAST USED|KERNEL");
    const cJSON *kernel;
    cJSON_ArrayForEach (kernel, kernels) {
        table_add_json(&table, field(kernel, "id"));
        add_target(&table, kernel);
        table_add_json(&table, field(kernel, "bytes"));
        table_add(&table, "%s", duration_text(number_of(kernel, "compile_us")).chars);
        table_add_json(&table, field(kernel, "used"));
        table_add_json(&table, field(kernel, "kernel"));
    }
    table_print(&table, "");
}

enum exit_status command_cache_list(opkiln_client *client, const struct arguments *args)
{
    return present(args, query(client, "ListCache", NULL), "kernels", print_kernels);
}

static void print_kernel(const cJSON *reply)
{
    const cJSON *kernel = field(reply, "kernel");
    struct table table = { .n_columns = 2 };
    table_add_line(&table, "kernel", "%s", text_of(field(kernel, "kernel")));
    table_add(&table, "target");
    add_target(&table, kernel);
    table_add_line(&table, "size", "%s", size_text(number_of(kernel, "bytes")).chars);
    table_add_line(&table, "compiled", "%s, in %s", text_of(field(kernel, "created")),
                   duration_text(number_of(kernel, "compile_us")).chars);
    table_add_line(&table, "last used", "%s", text_of(field(kernel, "used")));
    table_print(&table, "");
    if (field(reply, "ir")) /* LLVM's output holds no user's text, so it needs no escapes */
        printf("\nLLVM IR\n%s\nAssembly\n%s", text_of(field(reply, "ir")),
               text_of(field(reply, "assembly")));
}

void print_cache_summary(const cJSON *status, const char *indent)
{
    struct table table = { .n_columns = 2 };
    table_add_line(&table, "kernels", "%.0f on disk, %.0f in memory",
                   number_of(status, "kernels_on_disk"), number_of(status, "kernels_in_memory"));
    table_add_line(&table, "size", "%s of %s", size_text(number_of(status, "cache_bytes")).chars,
                   size_text(number_of(status, "cache_limit_bytes")).chars);
    table_add_line(&table, "hits", "%.0f", number_of(status, "cache_hits"));
    table_add_line(&table, "misses", "%.0f", number_of(status, "cache_misses"));
    table_add_line(&table, "compiles", "%.0f, and %.0f that failed", number_of(status, "compiles"),
                   number_of(status, "failed_compiles"));
    table_add_line(&table, "evictions", "%.0f", number_of(status, "cache_evictions"));
    table_add_line(&table, "damage", "%.0f found, %.0f failed writes",
                   number_of(status, "cache_damage"), number_of(status, "cache_write_failures"));
    table_print(&table, indent);
}

static void print_summary(const cJSON *status)
{
    print_cache_summary(status, "");
}

/* The fields of the status that are about the cache. It takes NULL. */
static cJSON *keep_cache_fields(cJSON *status)
{
    for (cJSON *item = status ? status->child : NULL, *next; item; item = next) {
        next = item->next;
        if (!strstr(item->string, "cache") && !strstr(item->string, "kernels") &&
            !strstr(item->string, "compiles") && !strstr(item->string, "state"))
            cJSON_Delete(cJSON_DetachItemViaPointer(status, item));
    }
    return status;
}

enum exit_status command_cache_show(opkiln_client *client, const struct arguments *args)
{
    if (args->n_words == 0)
        return present(args, keep_cache_fields(query(client, "GetStatus", NULL)), NULL,
                       print_summary);
    const char *id = args->words[0];
    if (!*id || id[strspn(id, "0123456789")] || strlen(id) > 15)
        return wrong_usage(args->command, "an ID is a number from 'cache list', not '%s'", id);
    cJSON *parameters = must(cJSON_CreateObject());
    must(cJSON_AddNumberToObject(parameters, "id", strtod(id, NULL)));
    return present(args, query(client, "GetCachedKernel", parameters), NULL, print_kernel);
}

static void print_removed(const cJSON *reply)
{
    double n = number_of(reply, "removed");
    printf("Removed %.0f kernel%s.\n", n, n == 1 ? "" : "s");
}

enum exit_status command_cache_clear(opkiln_client *client, const struct arguments *args)
{
    return present(args, query(client, "ClearCache", NULL), NULL, print_removed);
}
