/* Each input is all that one client says to a whole daemon, which runs on a thread of this process
 * with a socket of its own. A line is a message. Every reply must be JSON. */
#include "base/system.h"
#include "proto/address.h"
#include "proto/channel.h"
#include "proto/interface.h"
#include "tests/fuzz/fuzz.h"
#include "json/read.h"

#include <getopt.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

/* A valid call can take for ever. Hanging up must end it. */
enum { PATIENCE_MS = 500 };

int daemon_main(int argc, char **argv); /* daemon/main.c's main() */

static struct sockaddr_un address;
static pthread_t daemon_thread;

/* Again after each Stop. */
static void *serve(void *unused)
{
    char *state_dir = fuzz_path("state");
    for (;;) {
        char *argv[] = { "opkilnd", "--socket", address.sun_path, "--state-dir", state_dir, NULL };
        optind = 0;
        REQUIRE(daemon_main(COUNT_OF(argv) - 1, argv) == 0, "the daemon failed");
    }
    return unused;
}

static int connect_to_daemon(void)
{
    struct error err;
    if (!address.sun_path[0]) {
        AUTO_FREE char *path = fuzz_path("socket");
        REQUIRE(address_find(path, &address, &err) &&
                    thread_start(&daemon_thread, "daemon", serve, NULL, &err),
                "%s", err.message);
    }
    int fd;
    while ((fd = address_connect(&address, PATIENCE_MS)) < 0)
        sched_yield();
    /* The daemon took these for itself. */
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    return fd;
}

static void check_reply(const char *reply)
{
    struct error err;
    AUTO_JSON cJSON *json = json_parse_object(reply, &err);
    REQUIRE(json && tree_get(json, "parameters"), "a reply is not Varlink: %s", reply);
    REQUIRE(fuzz_is_utf8(reply), "a reply is not UTF-8: %s", reply);
    REQUIRE(!strstr(reply, "\"error\":\"io.opkiln.CompileFailed\""), "%s", reply);
    if (!tree_get(json, "error"))
        fuzz_accepted();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct channel channel;
    struct error err;
    channel_init(&channel, connect_to_daemon(), MAX_REPLY_BYTES);
    text_add_bytes(&channel.out, data, size);
    for (size_t i = 0; i < size; i++)
        if (data[i] == '\n')
            channel.out.data[i] = '\0';
    if (memmem(data, size, "\"fd", 3))
        channel_attach_fd(&channel, memfd_new("fuzz", 4096, &err), 0);
    channel_flush(&channel); /* libFuzzer's inputs are smaller than a socket's buffer */
    shutdown(channel.socket, SHUT_WR);

    while (poll(&(struct pollfd){ channel.socket, POLLIN }, 1, PATIENCE_MS) > 0 &&
           channel_receive(&channel) != TRANSFER_CLOSED) {
        for (const char *reply; channel_next(&channel, &reply, &err) && reply;)
            check_reply(reply);
        for (int fd; (fd = channel_take_fd(&channel)) >= 0;)
            close(fd);
    }
    channel_fini(&channel);
    return 0;
}
