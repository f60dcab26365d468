/* Importing and removing records, on the writing connection. Each is one transaction, which is on
 * the disk when the function returns true and has left no trace when it returns false. */
#pragma once

#include "base/text.h"
#include "registry/store/registry.h"

#include <stdatomic.h>

enum { MAX_CATALOG_NAME_BYTES = 64, MAX_LISTED_PROBLEMS = 100, MAX_LISTED_CHANGES = 1000 };

struct import_problem {
    const char *file;
    int line;
    const char *field; /* "" for the record as a whole */
    const char *message;
    bool is_invalid; /* otherwise it is a warning */
};

struct import_request {
    const char *catalog; /* created if need be */
    bool skip_invalid;
    /* For a registry that must stay as it is: the error of an import that would change it. */
    const struct error *refusal;
    const atomic_bool *cancelled; /* may be NULL */
    /* Unless 0, the most that the catalogue may hold afterwards: records, and bytes of their text.
     */
    int64_t max_records;
    int64_t max_bytes;
    int n_files;
    /* Gives the file's name, which outlasts the import, and adds the bytes to `contents`. */
    bool (*read_file)(struct import_request *request, int index, const char **name,
                      struct text *contents, struct error *err);
    /* Whether a file that is about something else is passed over. May be NULL, for none. */
    bool (*is_optional)(struct import_request *request, int index);
    /* These are called for the first MAX_LISTED_PROBLEMS and MAX_LISTED_CHANGES, and may be NULL.
     */
    void (*on_problem)(struct import_request *request, const struct import_problem *problem);
    void (*on_change)(struct import_request *request, const char *op_name, const char *imply_type,
                      const char *change);
};

/* How many records an import has met, by what became of them. */
struct import_counts {
    int64_t added;
    int64_t replaced;
    int64_t removed; /* earlier definitions that the new ones supersede */
    int64_t unchanged;
    int64_t repeated;
    int64_t invalid;
    int64_t warnings; /* but for those of repeats; a record may have several */
};

/* `counts` is set even on failure. */
bool registry_import(struct registry *registry, struct import_request *request,
                     struct import_counts *counts, struct error *err);

/* Removes all records of each operator. With NULL for `ops`, removes the catalogue; `user` is only
 * emptied. */
bool registry_remove(struct registry *registry, const char *catalog, const char *const *ops,
                     int n_ops, int64_t *n_removed, struct error *err);
