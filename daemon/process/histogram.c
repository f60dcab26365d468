#include "daemon/process/histogram.h"

#include "json/write.h"

enum { N_STEPS = 1 << HISTOGRAM_STEP_BITS };

/* A bucket's number is like a float: the duration's exponent, then the HISTOGRAM_STEP_BITS bits
 * after its leading one. */
void histogram_add(struct histogram *histogram, int64_t ns)
{
    ns = max_i64(ns, N_STEPS);
    int shift = 63 - __builtin_clzll((uint64_t)ns) - HISTOGRAM_STEP_BITS;
    histogram->buckets[shift * N_STEPS + (ns >> shift) % N_STEPS]++;
    histogram->n_samples++;
    histogram->total_ns += ns;
    histogram->max_ns = max_i64(histogram->max_ns, ns);
}

static int64_t percentile_ns(const struct histogram *histogram, int percent)
{
    int bucket = 0;
    for (int64_t n_left = div_ceil(histogram->n_samples * percent, 100);
         n_left > histogram->buckets[bucket]; bucket++)
        n_left -= histogram->buckets[bucket];
    return min_i64((int64_t)(N_STEPS + bucket % N_STEPS + 1) << bucket / N_STEPS,
                   histogram->max_ns);
}

void histogram_write(struct text *json, const char *key, const struct histogram *histogram)
{
    json_begin(json, key, '{');
    json_put_int(json, "count", histogram->n_samples);
    json_put_int(json, "median_us", div_ceil(percentile_ns(histogram, 50), 1000));
    json_put_int(json, "p99_us", div_ceil(percentile_ns(histogram, 99), 1000));
    json_put_int(json, "max_us", div_ceil(histogram->max_ns, 1000));
    json_put_int(json, "total_us", div_ceil(histogram->total_ns, 1000));
    json_end(json, '}');
}
