#include "daemon/catalog.h"

#include "base/cleanup.h"
#include "proto/record_json.h"
#include "registry/registry.h"

static bool add_record(void *context, const char *definition, struct error *err)
{
    struct catalog *catalog = context;
    struct record **records =
        reallocarray(catalog->records, (size_t)catalog->n_records + 1, sizeof *records);
    if (!records)
        return fail_memory(err);
    catalog->records = records;
    records[catalog->n_records] = record_parse(definition, err);
    if (!records[catalog->n_records])
        return false;
    catalog->n_records++;
    return true;
}

bool catalog_load(struct catalog *catalog, const char *registry_path, struct error *err)
{
    struct registry *registry = registry_open(registry_path, err);
    bool ok = registry && registry_each(registry, BUILTIN_CATALOG, add_record, catalog, err);
    registry_close(registry);
    return ok;
}

void catalog_fini(struct catalog *catalog)
{
    for (int i = 0; i < catalog->n_records; i++)
        record_free(catalog->records[i]);
    free(catalog->records);
}

const struct record *catalog_find(const struct catalog *catalog, const char *name,
                                  struct error *err)
{
    for (int i = 0; i < catalog->n_records; i++)
        if (op_name_matches(catalog->records[i]->op_name, name))
            return catalog->records[i];

    error_set(err, ERR_OPERATOR, "unknown operator '%.64s'; the operators are ", name);
    for (int i = 0; i < catalog->n_records; i++)
        error_append_item(err, i, catalog->records[i]->op_name);
    return NULL;
}
