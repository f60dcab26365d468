#include "progress.h"

#include "output.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* A line that reached the last column would wrap, and never be drawn over. */
static int usable_columns(void)
{
    struct winsize size;
    return (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80) - 1;
}

static void draw(struct progress *progress, size_t n_done)
{
    char bar[] = "..............................", line[160];
    double part = progress->n_steps ? (double)n_done / (double)progress->n_steps : 1;
    memset(bar, '#', (size_t)(part * (sizeof bar - 1)));
    progress->drawn_s = now_s();
    double elapsed_s = progress->drawn_s - progress->started_s;
    bool can_tell = n_done > 0 && elapsed_s > 1;
    snprintf(line, sizeof line, "%s [%s] %zu/%zu%s%s%s", progress->title, bar, n_done,
             progress->n_steps, can_tell ? ", " : "",
             can_tell ? duration_text(elapsed_s * (1 / part - 1) * 1e6).chars : "",
             can_tell ? " left" : "");
    fprintf(stderr, "\r%.*s\033[K", usable_columns(), line);
}

void progress_start(struct progress *progress, const char *title, size_t n_steps)
{
    const char *terminal = getenv("TERM");
    bool is_shown = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    *progress = (struct progress){ title, n_steps, is_shown, now_s() };
    if (is_shown)
        draw(progress, 0);
}

void progress_update(struct progress *progress, size_t n_done)
{
    if (progress->is_shown && (n_done == progress->n_steps || now_s() > progress->drawn_s + 0.1))
        draw(progress, n_done);
}

double progress_end(struct progress *progress)
{
    if (progress->is_shown)
        fputs("\r\033[K", stderr);
    return now_s() - progress->started_s;
}
