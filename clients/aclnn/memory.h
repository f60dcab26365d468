/* The allocations of aclrtMalloc() and aclrtMallocHost(). Any thread. */
#pragma once

#include "status.h"

struct allocation {
    char *data;
    size_t size;
    bool is_host;
};

/* The allocation that an address is in, or is the end of. False for any other memory. */
bool allocation_find(const void *address, struct allocation *allocation);
