#include "runtime/budget.h"

#include <inttypes.h>

enum { LINE_BYTES = 64 };

/* It lies just before the caller's memory. */
struct receipt {
    void *allocation;
    struct budget *budget;
    int64_t size;
};

void *budget_allocate(struct budget *budget, int64_t size, enum contents_wanted contents,
                      const char *purpose, struct error *err)
{
    if (budget && !budget->charge(budget, size, err))
        return NULL;
    size_t room = sizeof(struct receipt) + LINE_BYTES + (size_t)size;
    char *allocation = contents == ZEROS ? calloc(1, room) : malloc(room);
    if (!allocation) {
        if (budget)
            budget->refund(budget, size);
        error_set(err, ERR_MEMORY, "out of memory for %" PRId64 " bytes of %s", size, purpose);
        return NULL;
    }
    char *memory = allocation + sizeof(struct receipt);
    memory += -(uintptr_t)memory % LINE_BYTES;
    ((struct receipt *)memory)[-1] = (struct receipt){ allocation, budget, size };
    return memory;
}

void budget_free(void *memory)
{
    if (!memory)
        return;
    struct receipt receipt = ((struct receipt *)memory)[-1];
    free(receipt.allocation);
    if (receipt.budget)
        receipt.budget->refund(receipt.budget, receipt.size);
}
