/* From the public structs to a checked request. Any thread. Private to libopkiln. */
#pragma once

#include "clients/c/checks.h"
#include "clients/c/records.h"
#include "ops/plan/request.h"

/* What the caller will do with a request. Only a run needs the tensors' data. The two kinds of plan
 * may have different records, so the plan cache keeps them apart. */
enum needs {
    NEEDS_DATA,         /* run it */
    NEEDS_DESCRIPTIONS, /* plan it with the record that a run would use */
    NEEDS_TARGET,       /* the same in the daemon, for any target that it names */
    NEEDS_PLAN,         /* plan it with the record for dynamic calls, unless it is static */
    NEEDS_INPUTS_ONLY   /* describe it, ignoring its output; the caller expands it */
};

/* A request, and where its record is from. It borrows the caller's strings. */
struct checked {
    struct cached_record *entry; /* NULL for an expression */
    struct request request;
    struct request_storage storage;
};

static inline void checked_fini(struct checked *checked)
{
    request_storage_fini(&checked->storage);
    cached_record_drop(&checked->entry);
}

/* What a request asks the registry for, unless it has an expression. */
static inline struct record_name record_name_of(const opkiln_request *given, enum needs needs)
{
    return (struct record_name){ given->op, given->catalog, added_field(given, backend),
                                 needs == NEEDS_PLAN && !(given->flags & OPKILN_STATIC_SHAPE) };
}

/* Checks the struct itself, but not its operands or attributes. */
bool check_request(const opkiln_request *request, struct error *err);

/* Call checked_fini() after either of these, whatever the outcome. The first only finds the
 * program, and reads no operand or attribute. */
bool begin_request(opkiln_client *client, const opkiln_request *given, enum needs needs,
                   struct checked *checked, struct error *err);
bool convert_request(opkiln_client *client, const opkiln_request *given, enum needs needs,
                     struct checked *checked, struct error *err);

/* Replaces the operands of a request that has been started. */
bool convert_operands(const opkiln_client *client, struct request *request,
                      const opkiln_value *inputs, const opkiln_tensor *out, enum needs needs,
                      struct error *err);
