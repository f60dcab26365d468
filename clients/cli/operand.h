/* A tensor as the command line names it: a file, or for `explain` a description. */
#pragma once

#include "cli.h"
#include "npy.h"

/* How operands get their memory. */
struct loader {
    opkiln_client *client;
    bool needs_data;
    bool is_served;
    bool has_record; /* the request names an operator, not an expression */
};

struct operand {
    char *path;                     /* NULL for a scalar */
    bool has_more;                  /* bytes after the array, in its file */
    struct npy array;               /* in the device's shape */
    int64_t shape[OPKILN_MAX_RANK]; /* the logical one */
    int64_t strides[OPKILN_MAX_RANK];
    opkiln_tensor tensor;
};

/* Both take a zeroed operand. Call operand_fini() whatever the outcome. */
enum exit_status operand_load(const struct loader *loader, struct operand *operand,
                              const char *word);
/* Makes the array that the operand's tensor describes. */
enum exit_status operand_allocate(const struct loader *loader, struct operand *operand);

void operand_fini(const struct loader *loader, struct operand *operand);
