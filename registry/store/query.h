/* Reading records. A NULL `catalog` is `builtin`, then `user`. Call these between
 * registry_begin_reading() and registry_end_reading(). Strings given to a visitor last for its
 * call.
 */
#pragma once

#include "base/text.h"
#include "registry/read/nearest.h"
#include "registry/store/registry.h"

/* lookup.c */

struct lookup {
    const char *catalog;
    const char *op;      /* as written, or in snake case */
    const char *backend; /* an `imply_type`; NULL for TBE, or else the first that there is */
    bool is_dynamic;     /* the call has an extent that is not known yet */
};

/* Adds to `definition` the canonical record that the call gets. As in MindSpore 1.8, a dynamic call
 * prefers a `dynamic_shape` record and a static one takes any; among those, the least
 * `compute_cost` wins, then the earliest. The message for an unknown name suggests others. */
bool registry_find(struct registry *registry, const struct lookup *lookup, struct text *definition,
                   struct error *err);

/* Every record of the operator that registry_find() finds, in order of registration. */
bool registry_find_all(struct registry *registry, const struct lookup *lookup,
                       void (*visit)(void *context, const char *definition, bool is_runnable),
                       void *context, struct error *err);

/* list.c */

enum wanted { WANT_NO, WANT_YES, WANT_EITHER };

/* A NULL takes any, and a list with commas any of its values. Letter case plays no part, except in
 * `catalog`. */
struct filter {
    const char *catalog; /* a name, or a shell pattern */
    const char *name;    /* a shell pattern, which ignores underscores */
    const char *dtype;   /* of some operand; with `format`, of the same one */
    const char
        *format; /* written in a dtype row, or offered by the record's pattern to some shapes */
    const char *pattern;
    const char *backend;
    enum wanted dynamic_shape;
    enum wanted runnable;
};

enum listed_form { LIST_CANONICAL, LIST_ORIGINAL, LIST_BRIEF };

struct listing;

enum { LISTING_BYTES = 768 << 10 }; /* about the most that one holds, in its connection's caches */

/* The records that pass, in order of registration. The listing has a connection of its own, so it
 * shows one state of the registry however long it takes. `user` is as for registry_set_user(). NULL
 * on failure. */
struct listing *listing_new(const char *path, int64_t user, const struct filter *filter,
                            enum listed_form form, struct error *err);
void listing_free(struct listing *listing);

/* Sets `json` to an object that lasts until the next call, or to NULL at the end. */
bool listing_next(struct listing *listing, const char **json, struct error *err);

/* Adds the protocol's `Catalog` for each catalogue, as items of an array. */
bool registry_list_catalogs(struct registry *registry, struct text *json, struct error *err);

/* hints.c */

/* Adds sentences, as items of an array, on each of the filter's values that matches no record and
 * on what would. */
bool registry_hint(struct registry *registry, const struct filter *filter, struct text *hints,
                   struct error *err);

/* Refuses a dtype or a format that opkiln does not know and that no record of the catalogue names.
 * `word` may be NULL or "". */
bool registry_check_word(struct registry *registry, const char *catalog,
                         const struct word_kind *kind, const char *word, struct error *err);

/* diff.c */

/* Adds the protocol's `Change` of each operator and back end whose records differ, as items of an
 * array. Of the filter, only `name` and `backend` count. */
bool registry_diff(struct registry *registry, const char *old, const char *new,
                   const struct filter *filter, struct text *changes, struct error *err);
