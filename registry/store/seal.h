/* The checksum of a backup (backup.h). Any thread. Private to registry/store/. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { SQLITE_HEADER_BYTES = 100 };

/* Makes the bytes of a database a file that needs no log, and gives it its checksum. */
void seal_backup(unsigned char *bytes, size_t size);

/* Whether it has a checksum, and that does not match. */
bool seal_is_broken(const unsigned char *bytes, size_t size);
