/* The blocks of aclrtMalloc() and aclrtMallocHost(). Any thread. */
#pragma once

#include "status.h"

struct block {
    char *data;
    size_t size;
    bool is_host;
};

/* The block that an address is in, or is the end of. False for any other memory. */
bool block_find(const void *address, struct block *block);
