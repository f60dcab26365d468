#include "registry/store/seal.h"

#include <stdint.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Places in the header, from SQLite's description of its file format. */
enum {
    WRITE_VERSION = 18,
    READ_VERSION = 19,
    CHANGE_COUNTER = 24,
    APPLICATION_ID = 68,
    VALID_FOR = 92
};

/* A sealed file has this for its change counter, which SQLite raises when it writes to it. */
static const char mark[4] = { 'k', 'i', 'l', 'n' };

static uint32_t checksum(const unsigned char *bytes, size_t size)
{
    size_t after = APPLICATION_ID + sizeof(uint32_t);
    return (uint32_t)XXH3_64bits_withSeed(bytes + after, size - after,
                                          XXH3_64bits(bytes, APPLICATION_ID));
}

void seal_backup(unsigned char *bytes, size_t size)
{
    bytes[WRITE_VERSION] = bytes[READ_VERSION] = 1;
    memcpy(bytes + CHANGE_COUNTER, mark, sizeof mark);
    memcpy(bytes + VALID_FOR, mark, sizeof mark);
    uint32_t sum = checksum(bytes, size);
    memcpy(bytes + APPLICATION_ID, &sum, sizeof sum);
}

bool seal_is_broken(const unsigned char *bytes, size_t size)
{
    if (memcmp(bytes + CHANGE_COUNTER, mark, sizeof mark) != 0)
        return false;
    uint32_t sum = checksum(bytes, size);
    return memcmp(bytes + APPLICATION_ID, &sum, sizeof sum) != 0;
}
