/* opkiln-worker: compiles the jobs that the daemon sends, one at a time (kernel/compile_job.h). */
#include "base/system.h"
#include "base/version.h"
#include "codegen/compile.h"
#include "kernel/compile_job.h"

#include <llvm-c/ErrorHandling.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

enum { DAEMON_FD = STDIN_FILENO };

static bool send_result(enum status status, const struct text parts[2])
{
    struct compile_result result = { status, { parts[0].size, parts[1].size } };
    return write_fully(DAEMON_FD, &result, sizeof result) &&
           write_fully(DAEMON_FD, parts[0].data, parts[0].size) &&
           write_fully(DAEMON_FD, parts[1].data, parts[1].size);
}

static bool send_error(struct error *err)
{
    return send_result(err->code,
                       (struct text[2]){ { .data = err->message, .size = strlen(err->message) } });
}

static bool compile(const struct compile_job *job, struct text parts[2], struct error *err)
{
    if (strncmp(job->generator_id, generator_id, sizeof job->generator_id) != 0)
        return fail(err, ERR_VERSION,
                    "opkiln has been rebuilt or upgraded since the daemon started; "
                    "`opkiln stop` lets the new one take over");
    struct kernel_key key;
    if (!key_decode(&key, &job->key, job->key_size, err))
        return false;
    return job->wants_listing ? compile_listing(&key, &parts[0], &parts[1], err)
                              : compile_image(&key, &parts[0], err);
}

static void report_fatal(const char *reason)
{
    fprintf(stderr, "opkiln-worker: fatal LLVM error: %s\n", reason);
    _exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--version") == 0) {
        printf("opkiln-worker " VERSION " (generator %s)\n", generator_id);
        return 0;
    }
    if (argc != 2 || strcmp(argv[1], "--serve") != 0) {
        fputs("opkiln-worker is started by opkilnd, and has no use on its own\n", stderr);
        return 2;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* even a compile that hangs ends with its daemon */
    signal(SIGINT, SIG_IGN);          /* Ctrl-C is for the daemon, which finishes its calls first */
    LLVMInstallFatalErrorHandler(report_fatal);
    compile_init();

    struct compile_job job;
    bool connected = true;
    while (connected && read_fully(DAEMON_FD, &job, sizeof job)) {
        struct text parts[2] = { { 0 }, { 0 } };
        struct error err;
        connected = compile(&job, parts, &err) ? send_result(STATUS_OK, parts) : send_error(&err);
        text_fini(&parts[0]);
        text_fini(&parts[1]);
    }
    return 0;
}
