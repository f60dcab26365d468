/* opkiln run */
#include "job.h"
#include "output.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Returns false with errno set. Closes the stream, which may be NULL from a failed open. */
static bool write_and_close(FILE *stream, struct npy *array, bool must_be_durable)
{
    if (!stream)
        return false;
    bool ok = npy_write(stream, array) && fflush(stream) == 0 &&
              (!must_be_durable || fsync(fileno(stream)) == 0);
    int cause = errno;
    bool closed = fclose(stream) == 0;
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

static enum exit_status run_job(struct job *job, const struct arguments *args)
{
    const char *path = args->options[OPT_OUTPUT];
    if (!path && job->out->has_more)
        return complain("replacing %s would lose the bytes after its array; use -o",
                        job->out->path);
    if (!path)
        path = job->out->path;
    if (strcmp(path, "-") == 0 && isatty(STDOUT_FILENO))
        return wrong_usage(args->command, "a .npy file is not for a terminal; redirect the output");
    if (check(opkiln_run(job->client, &job->request)) != EXIT_DONE)
        return EXIT_REFUSED;
    return save(path, &job->out->array);
}

enum exit_status command_run(opkiln_client *client, const struct arguments *args)
{
    if (!args->options[OPT_OUTPUT] && !args->options[OPT_IN_PLACE])
        return wrong_usage(args->command, "run needs -o FILE or --in-place");
    struct job job;
    enum exit_status status = job_init(&job, client, args, true);
    if (status == EXIT_DONE)
        status = run_job(&job, args);
    job_fini(&job);
    return status;
}
