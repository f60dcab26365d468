/* opkilnd: reads its settings, claims its socket and state folder, and runs the server. */
#include "base/cleanup.h"
#include "base/system.h"
#include "daemon/process/inheritance.h"
#include "daemon/process/log.h"
#include "daemon/server.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

/* Forks. The parent stays until the daemon reports through the returned fd, and exits accordingly.
 */
static int detach(struct error *err)
{
    closefrom(STDERR_FILENO + 1); /* the daemon must not keep its starter's fds open */
    int report[2];
    pid_t child = pipe2(report, O_CLOEXEC) == 0 ? fork() : -1;
    if (child > 0) {
        char ready;
        close(report[1]);
        _exit(read_fully(report[0], &ready, 1) ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    if (child < 0 || setsid() < 0 || chdir("/") < 0) {
        error_set_errno(err, "go to the background");
        return -1;
    }
    close(report[0]);
    return report[1];
}

static void leave_terminal(const struct home *home)
{
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0)
        return;
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    dup2(null, STDERR_FILENO);
    if (home->state == STATE_WRITABLE)
        log_to_file(home_path(home, "daemon.log").chars);
}

static bool serve(const struct config *config, struct error *err)
{
    AUTO_CLOSE int report = config->detach ? detach(err) : -1;
    if (config->detach && report < 0)
        return false;

    if (config->is_system) /* the registry holds each user's own operators */
        umask(0077);
    AUTO(home_fini) struct home home;
    enum claim claim = home_claim(&home, config, err);
    if (claim == ALREADY_SERVED && config->detach) /* clients race to start one; any will do */
        return write_fully(report, "", 1);
    struct server *server = claim == CLAIMED ? server_new(config, &home, err) : NULL;
    if (!server) {
        take_fd(&report); /* left open, so that the parent exits only after the error is logged */
        return false;
    }

    if (config->detach) {
        leave_terminal(&home);
        write_fully(report, "", 1);
        close_fd(&report);
    }
    server_run(server);
    return true;
}

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    inheritance_raise_fd_limit();
    struct config config;
    struct error err;
    if (config_read(&config, argc, argv, &err) && serve(&config, &err))
        return EXIT_SUCCESS;
    log_line(LEVEL_ERROR, "%s", err.message);
    return EXIT_FAILURE;
}
