/* opkiln run, and opkiln eval */
#include "invocation.h"
#include "output.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Returns false with errno set. Closes the file, which may be NULL from a failed open. */
static bool write_and_close(FILE *file, struct npy *array, bool must_be_durable)
{
    if (!file)
        return false;
    bool ok = npy_write(file, array) && fflush(file) == 0 &&
              (!must_be_durable || fsync(fileno(file)) == 0);
    int cause = errno;
    bool closed = fclose(file) == 0;
    if (!ok)
        errno = cause;
    return ok && closed;
}

/* Writes beside the file and renames, so that a failure leaves what was there. */
static bool replace_file(const char *path, const struct stat *existing, struct npy *array)
{
    char target[PATH_MAX], folder[PATH_MAX], temporary[PATH_MAX + 32];
    if (existing && (access(path, W_OK) != 0 || !realpath(path, target))) /* through any symlink */
        return false;
    if (existing)
        path = target;
    snprintf(folder, sizeof folder, "%s", path);
    snprintf(temporary, sizeof temporary, "%s/.opkiln-XXXXXX", dirname(folder));
    int fd = mkstemp(temporary);
    if (fd < 0)
        return false;

    mode_t mask = umask(0);
    umask(mask);
    fchmod(fd, existing ? existing->st_mode & 0777 : 0666 & ~mask);
    if (write_and_close(fdopen(fd, "wb"), array, existing != NULL) && rename(temporary, path) == 0)
        return true;
    int cause = errno;
    unlink(temporary);
    errno = cause;
    return false;
}

static enum exit_status save(const char *path, struct npy *array)
{
    struct stat existing;
    bool ok;
    if (strcmp(path, "-") == 0)
        ok = npy_write(stdout, array);
    else if (stat(path, &existing) != 0)
        ok = errno == ENOENT && replace_file(path, NULL, array);
    else if (S_ISREG(existing.st_mode))
        ok = replace_file(path, &existing, array);
    else /* a pipe or a device, which renaming would destroy */
        ok = write_and_close(fopen(path, "wb"), array, false);
    return ok ? EXIT_DONE : complain("cannot write %s: %s", path, strerror(errno));
}

/* A count, or the truth of `any` or `all`. */
static bool is_printable(const struct npy *array)
{
    return array->rank == 0 && (array->dtype == OPKILN_BOOL || array->dtype == OPKILN_INT64);
}

static enum exit_status print_result(const struct npy *array)
{
    if (array->dtype == OPKILN_BOOL)
        puts(*(char *)array->data ? "true" : "false");
    else
        printf("%" PRId64 "\n", *(int64_t *)array->data);
    return EXIT_DONE;
}

static enum exit_status run_invocation(struct invocation *invocation, const struct arguments *args)
{
    const char *path = args->options[OPT_OUTPUT];
    if (!path && args->options[OPT_IN_PLACE] && invocation->out->has_more)
        return complain("replacing %s would lose the bytes after its array; use -o",
                        invocation->out->path);
    if (!path && args->options[OPT_IN_PLACE])
        path = invocation->out->path;
    if (!path && !is_printable(&invocation->out->array))
        return wrong_usage(args->command, "%s needs -o FILE or --in-place", args->command->name);
    if (path && strcmp(path, "-") == 0 && isatty(STDOUT_FILENO))
        return wrong_usage(args->command, "a .npy file is not for a terminal; redirect the output");
    if (invocation_check(invocation, opkiln_run(invocation->loader.client, &invocation->request)) !=
        EXIT_DONE)
        return EXIT_REFUSED;
    return path ? save(path, &invocation->out->array) : print_result(&invocation->out->array);
}

static enum exit_status run_request(opkiln_client *client, const struct arguments *args,
                                    bool is_expression)
{
    struct invocation invocation;
    enum exit_status status = invocation_init(&invocation, client, args, is_expression, true);
    if (status == EXIT_DONE)
        status = run_invocation(&invocation, args);
    invocation_fini(&invocation);
    return status;
}

enum exit_status command_run(opkiln_client *client, const struct arguments *args)
{
    return run_request(client, args, false);
}

enum exit_status command_eval(opkiln_client *client, const struct arguments *args)
{
    return run_request(client, args, true);
}
