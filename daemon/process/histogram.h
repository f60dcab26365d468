/* Counts durations in a fixed amount of memory, for their percentiles. One thread at a time.
 * Zero-initialise it. */
#pragma once

#include "base/text.h"

/* Eight buckets for each power of two, so a percentile is at most an eighth too high. */
enum { HISTOGRAM_STEP_BITS = 3, N_HISTOGRAM_BUCKETS = 64 << HISTOGRAM_STEP_BITS };

struct histogram {
    int64_t n_samples;
    int64_t total_ns;
    int64_t max_ns;
    int64_t buckets[N_HISTOGRAM_BUCKETS];
};

void histogram_add(struct histogram *histogram, int64_t ns);

/* Writes the protocol's `Times`. */
void histogram_write(struct text *json, const char *key, const struct histogram *histogram);
