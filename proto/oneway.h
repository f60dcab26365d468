/* Finds out whether a call is `oneway` without parsing it, for one that is refused as too long, too
 * deep or broken. Such a call must get no reply either. Any thread. */
#pragma once

#include <stdbool.h>

/* Zero-initialise it. */
struct oneway_scan {
    bool is_oneway;
    bool is_in_string;
    bool is_escaped;
    long depth;
    const char *wanted; /* what is left to match of the current top-level member, or NULL */
};

/* Reads the next piece of the message. */
void oneway_scan_add(struct oneway_scan *scan, const char *piece);

/* Whether the rest of the message may yet make it `oneway`. */
static inline bool oneway_scan_is_open(const struct oneway_scan *scan)
{
    return scan->depth > 0 && !scan->is_oneway;
}

static inline bool message_is_oneway(const char *message)
{
    struct oneway_scan scan = { 0 };
    oneway_scan_add(&scan, message);
    return scan.is_oneway;
}
