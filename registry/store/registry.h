/* Operator records, in `registry.db`. This is users' data: it is written synchronously, migrated
 * and never discarded.
 *
 * A `struct registry` is one connection, for one thread at a time; every call may wait for the
 * disk. One connection writes (change.h), and any number read meanwhile (query.h). */
#pragma once

#include "base/error.h"

#include <stdint.h>

#define BUILTIN_CATALOG "builtin"
#define USER_CATALOG "user"

/* Added to the name of a registry whose place a restored file has taken. */
#define REPLACED_ENDING ".replaced"

struct registry;

/* The writing connection. Creates or migrates the file, and brings the built-in catalogue up to
 * this build's. Refuses, and leaves alone, a file that is damaged or from a newer release. NULL on
 * failure, when `is_unwritable` says whether the folder or the disk is to blame. */
struct registry *registry_open(const char *path, bool *is_unwritable, struct error *err);

/* The path at which readers open the registry of registry_open_in_memory(). */
#define REGISTRY_IN_MEMORY "file:/registry.db?vfs=memdb"

/* Stands in for registry_open() with a copy of the file, which may be absent or NULL. The caller
 * must see to it that nothing changes the copy, since it ends with this connection. */
struct registry *registry_open_in_memory(const char *path, struct error *err);

/* A reading connection, to a file that registry_open() has open. NULL on failure. */
struct registry *registry_open_reader(const char *path, struct error *err);

/* Close the writer last: it folds the log into the file. */
void registry_close(struct registry *registry);

/* Each user of a system daemon has a catalogue `user` of their own, which nobody else can name. */
enum { DAEMONS_OWN_USER = -1 };

/* Says whose `user` this connection's next calls mean: a uid's, or DAEMONS_OWN_USER's. */
void registry_set_user(struct registry *registry, int64_t user);

/* Between these two, a reader sees one state of the registry. */
bool registry_begin_reading(struct registry *registry, struct error *err);
void registry_end_reading(struct registry *registry);
