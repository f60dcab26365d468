/* libopkiln: the registry of operator records. docs/registry.md describes it.
 *
 * Each function is the method of io.opkiln that its comment names, and passes that method's replies
 * to `on_reply`, which may be NULL. A NULL string is the default; for a catalogue, that is
 * "builtin" then "user" when reading, and "user" when writing. */
#ifndef OPKILN_REGISTRY_H
#define OPKILN_REGISTRY_H

#include "opkiln.h"

#ifdef __cplusplus
extern "C" {
#endif

/* "ListCatalogs". */
OPKILN_API opkiln_status opkiln_catalogs_list(opkiln_client *client, opkiln_reply_fn *on_reply,
                                              void *context);

enum {
    OPKILN_ONLY_DYNAMIC = 1,
    OPKILN_ONLY_STATIC = 2,
    OPKILN_ONLY_RUNNABLE = 4,
    OPKILN_ONLY_UNRUNNABLE = 8,
    OPKILN_BRIEF = 16 /* list a few facts of each record, in place of the record */
};

typedef struct opkiln_filter {
    uint32_t struct_size;
    uint32_t flags;
    const char *catalog;
    const char *name;    /* a shell pattern */
    const char *dtype;   /* of some operand; with `format`, of the same one */
    const char *format;  /* in a row, or offered by the record's pattern */
    const char *pattern; /* an op_pattern */
    const char *backend; /* an imply_type */
} opkiln_filter;

#define OPKILN_FILTER { sizeof(opkiln_filter), 0, NULL, NULL, NULL, NULL, NULL, NULL }

/* "ListOps" and "ExportOps", whose replies come in pages. `filter` may be NULL. */
OPKILN_API opkiln_status opkiln_ops_list(opkiln_client *client, const opkiln_filter *filter,
                                         opkiln_reply_fn *on_reply, void *context);
OPKILN_API opkiln_status opkiln_ops_export(opkiln_client *client, const opkiln_filter *filter,
                                           opkiln_reply_fn *on_reply, void *context);

/* "DiffOps". Of `filter`, which may be NULL, only `name` and `backend` may be set. */
OPKILN_API opkiln_status opkiln_ops_diff(opkiln_client *client, const char *old_catalog,
                                         const char *new_catalog, const opkiln_filter *filter,
                                         opkiln_reply_fn *on_reply, void *context);

/* A tensor in a record's terms, which include dtypes and formats that no kernel here has. */
typedef struct opkiln_described {
    const char *dtype;
    const char *format;
    int64_t rank;         /* -1 if the shape is not given */
    const int64_t *shape; /* an extent may be -1, and the whole shape { -2 } */
} opkiln_described;

enum {
    OPKILN_DYNAMIC_CALL = 1, /* the record that a call with unknown extents gets */
    OPKILN_ALL_RECORDS = 2   /* every record of that name, too */
};

typedef struct opkiln_lookup {
    uint32_t struct_size;
    uint32_t flags; /* for opkiln_ops_show() */
    const char *op;
    const char *catalog;
    const char *backend;
    /* The rest is for opkiln_ops_select(). */
    const opkiln_described *inputs;
    size_t n_inputs;
    const char *const *out_dtypes; /* of the first so many outputs */
    size_t n_out_dtypes;
    const opkiln_attr *attrs; /* each an opkiln_string() */
    size_t n_attrs;
    const char *prefer; /* the blocked format that the graph favours */
} opkiln_lookup;

#define OPKILN_LOOKUP(op)                                                                          \
    { sizeof(opkiln_lookup), 0, (op), NULL, NULL, NULL, 0, NULL, 0, NULL, 0, NULL }

/* "GetOp". */
OPKILN_API opkiln_status opkiln_ops_show(opkiln_client *client, const opkiln_lookup *lookup,
                                         opkiln_reply_fn *on_reply, void *context);

/* "SelectOp". It succeeds even if no row fits: see the reply's `outcome`. */
OPKILN_API opkiln_status opkiln_ops_select(opkiln_client *client, const opkiln_lookup *lookup,
                                           opkiln_reply_fn *on_reply, void *context);

/* The contents of a file, in any of the forms and encodings. */
typedef struct opkiln_file {
    const char *name; /* for messages */
    const void *bytes;
    size_t size;
} opkiln_file;

/* Of all the files of one import. */
enum { OPKILN_MAX_IMPORT_BYTES = 256 << 20 };

enum { OPKILN_SKIP_INVALID = 1 };

/* "ImportOps": one transaction. If bad records stop it, a reply that lists them comes first. */
OPKILN_API opkiln_status opkiln_ops_import(opkiln_client *client, const char *catalog,
                                           const opkiln_file *files, size_t n_files, uint32_t flags,
                                           opkiln_reply_fn *on_reply, void *context);

/* "RemoveOps": every record of each operator, or if one is unknown, none. */
OPKILN_API opkiln_status opkiln_ops_remove(opkiln_client *client, const char *catalog,
                                           const char *const *ops, size_t n_ops,
                                           opkiln_reply_fn *on_reply, void *context);

/* "RemoveOps" with `all`. The catalogue must be named; "user" is only emptied. */
OPKILN_API opkiln_status opkiln_catalog_remove(opkiln_client *client, const char *catalog,
                                               opkiln_reply_fn *on_reply, void *context);

#ifdef __cplusplus
}
#endif

#endif
