/* A progress bar on standard error, if that is a terminal. One thread at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct progress {
    const char *title;
    size_t n_steps;
    bool is_shown;
    double started_s;
    double drawn_s;
};

void progress_start(struct progress *progress, const char *title, size_t n_steps);
void progress_update(struct progress *progress, size_t n_done);

/* Clears the line, and returns the seconds that it took. */
double progress_end(struct progress *progress);
