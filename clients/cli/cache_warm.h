/* The requests that `cache warm` compiles, and where it gets them. */
#pragma once

#include "cli.h"

/* A request with all that it points to. Its source embeds this in a struct of its own. */
struct wanted {
    struct wanted *next;
    const opkiln_request *request;
    const char *place; /* for messages */
    void (*free)(struct wanted *wanted);
};

struct wanted_list {
    struct wanted *first;
    struct wanted **end;
    size_t n;
};

static inline void wanted_add(struct wanted_list *list, struct wanted *wanted)
{
    *list->end = wanted;
    list->end = &wanted->next;
    list->n++;
}

/* cache_warm_list.c. It complains of every bad line. */
enum exit_status wanted_from_file(struct wanted_list *list, opkiln_client *client,
                                  const struct arguments *args, const char *path);

/* cache_warm_catalog.c */
enum exit_status wanted_from_catalog(struct wanted_list *list, opkiln_client *client,
                                     const struct arguments *args);
