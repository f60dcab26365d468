#include "ops/record/record.h"

#include <string.h>

bool record_is_placeholder(const struct record *record, int number)
{
    bool names_none = record->is_dynamic_format;
    for (int i = 0; names_none && i < record_n_operands(record); i++)
        names_none = !*record_dtype_row(record, number)[i].dtype_name;
    return names_none;
}

/* Whether the first `n` cells have the wanted dtypes. */
static bool agrees(const struct cell *cells, const uint8_t *wanted, int n)
{
    for (int i = 0; i < n; i++)
        if (wanted[i] && wanted[i] != cells[i].dtype)
            return false;
    return true;
}

/* The dtypes, one bit each, that an operand has in the dtype rows that agree before it. */
static unsigned dtypes_offered(const struct record *record, const uint8_t *wanted, int operand)
{
    unsigned offered = 0;
    for (int i = 0; i < record->n_dtype_rows; i++)
        if (agrees(record_dtype_row(record, i), wanted, operand))
            offered |= 1U << record_dtype_row(record, i)[operand].dtype;
    return offered;
}

/* Names the first operand that no dtype row can follow, and what it could have been. */
static COLD int explain_refusal(const struct record *record, const uint8_t *wanted,
                                struct error *err)
{
    int operand = 0;
    while (operand < record_n_operands(record) - 1 &&
           (!wanted[operand] || dtypes_offered(record, wanted, operand) >> wanted[operand] & 1))
        operand++;

    error_set(err, ERR_DTYPE, "%s cannot be %s; ", record->operands[operand].name,
              dtypes[wanted[operand]].name);
    int n_listed = 0;
    for (int i = 0; i < operand; i++)
        if (wanted[i])
            error_append(err, "%s %s %s", n_listed++ ? " and" : "with", record->operands[i].name,
                         dtypes[wanted[i]].name);
    error_append(err, "%sit takes ", n_listed ? ", " : "");
    unsigned offered = dtypes_offered(record, wanted, operand);
    n_listed = 0;
    for (int dtype = DTYPE_BOOL; dtype < N_DTYPES; dtype++)
        if (offered >> dtype & 1)
            error_append_item(err, n_listed++, dtypes[dtype].name);
    if (n_listed == 0)
        error_append(err, "no dtype");
    return -1;
}

bool record_has_dtypes(const struct record *record, int number, const uint8_t *wanted)
{
    const struct cell *cells = record_dtype_row(record, number);
    return agrees(cells, wanted, record_n_operands(record)) &&
           (cells->dtype != N_DTYPES || !record_is_placeholder(record, number));
}

int record_find_dtypes(const struct record *record, const uint8_t *wanted, struct error *err)
{
    /* Built-in records have a dtype row for each dtype, in order, so look there first. */
    int first = wanted[0];
    if (record->promotes && first && first <= record->n_dtype_rows &&
        record_has_dtypes(record, first - 1, wanted))
        return first - 1;
    for (int i = 0; i < record->n_dtype_rows; i++)
        if (record_has_dtypes(record, i, wanted))
            return i;
    return explain_refusal(record, wanted, err);
}

const struct record_attr *record_find_attr(const struct record *record, const char *name)
{
    for (int i = 0; i < record->n_attrs; i++)
        if (record->attrs[i].name[0] == name[0] && strcmp(record->attrs[i].name, name) == 0)
            return &record->attrs[i];
    return NULL;
}

COLD bool record_fail_attr(const struct record *record, const char *name, struct error *err)
{
    int n_attrs = record ? record->n_attrs : 0;
    error_set(err, ERR_ARGUMENT, "there is no attribute '%.64s'; it has %s", name,
              n_attrs ? "" : "none");
    for (int i = 0; i < n_attrs; i++)
        error_append_item(err, i, record->attrs[i].name);
    return false;
}
