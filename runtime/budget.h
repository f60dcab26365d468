/* Memory that counts against someone's limit: what a run allocates as it goes, and the tables that
 * a set keeps. The daemon has a budget for each of its quotas of them. Any thread. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"

struct budget {
    bool (*charge)(struct budget *budget, int64_t n_bytes, struct error *err);
    void (*refund)(struct budget *budget, int64_t n_bytes);
};

enum contents_wanted { ANY_BYTES, ZEROS };

/* Memory that starts a cache line, or NULL. `budget` is NULL for no limit, and `purpose` ends the
 * message "out of memory for 10 bytes of". */
void *budget_allocate(struct budget *budget, int64_t size, enum contents_wanted contents,
                      const char *purpose, struct error *err);

/* Refunds and frees it. Takes NULL. */
void budget_free(void *memory);

static inline void budget_free_pointer(void *pointer)
{
    budget_free(*(void **)pointer);
}

#define AUTO_BUDGETED AUTO(budget_free_pointer)
