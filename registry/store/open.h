/* The steps of opening the registry that a restore takes too. Private to registry/store/. */
#pragma once

#include "registry/store/connection.h"

/* Endings of the registry's name: of a backup while it is being checked, and of one that is about
 * to take the registry's place. */
#define STAGED_ENDING ".staged"
#define RESTORED_ENDING ".restored"

/* Refuses an empty file, and a format from a newer release. */
bool read_stored_version(sqlite3 *db, int64_t *version, struct error *err);

/* Gives an empty database the tables of that format. */
bool create_tables(sqlite3 *db, int64_t version, struct error *err);

/* Migrates from that format, and brings the records up to this build's reading, in one
 * transaction. On failure, closing the database rolls that back. */
bool bring_up_to_date(struct registry *registry, int64_t version, struct error *err);

/* Renames a file, and waits until that is on the disk. */
bool rename_durably(const char *from, const char *to, struct error *err);

/* Removes a database, and SQLite's files beside it. */
void remove_database(const char *path);
