/* opkiln backup and restore */
#include "output.h"
#include "query.h"

#include <unistd.h>

/* NULL for standard input or output. */
static const char *path_of(const struct arguments *args)
{
    return strcmp(args->words[0], "-") == 0 ? NULL : args->words[0];
}

static void print_totals(const char *verb, const cJSON *reply)
{
    double n_records = number_of(reply, "records"), n_catalogs = number_of(reply, "catalogs");
    printf("%s %.0f record%s in %.0f catalogue%s.\n", verb, n_records, n_records == 1 ? "" : "s",
           n_catalogs, n_catalogs == 1 ? "" : "s");
}

static void print_backed_up(const cJSON *reply)
{
    print_totals("Backed up", reply);
}

enum exit_status command_backup(opkiln_client *client, const struct arguments *args)
{
    const char *path = path_of(args);
    if (!path || strcmp(path, "/dev/stdout") == 0)
        return args->options[OPT_JSON] || isatty(STDOUT_FILENO)
                   ? wrong_usage(
                         args->command,
                         "a backup on standard output needs a pipe or a file, and no --json")
                   : check(opkiln_backup(client, NULL, NULL, NULL));
    cJSON *reply = NULL;
    opkiln_status status = opkiln_backup(client, path, collect_reply, &reply);
    return present(args, collected(status, &reply), NULL, print_backed_up);
}

static void print_restored(const cJSON *reply)
{
    print_totals("Restored", reply);
    if (field(reply, "kept"))
        complain("the registry that was there is kept as %s", text_of(field(reply, "kept")));
}

enum exit_status command_restore(opkiln_client *client, const struct arguments *args)
{
    cJSON *reply = NULL;
    opkiln_status status = opkiln_restore(client, path_of(args), collect_reply, &reply);
    return present(args, collected(status, &reply), NULL, print_restored);
}
