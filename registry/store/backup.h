/* Backups of the whole registry, and restoring one. One thread per connection, as in registry.h.
 *
 * A backup is an SQLite file that needs no log. Its `application_id` is a checksum of all the rest,
 * which holds for as long as SQLite has not changed the file. Any other copy of a registry, of any
 * format so far, can be restored too. */
#pragma once

#include "registry/store/registry.h"

/* Not counting `builtin`, which is always the running release's. */
struct backup_totals {
    int64_t n_catalogs; /* that have records */
    int64_t n_records;
};

/* backup.c */

bool registry_count(struct registry *registry, struct backup_totals *totals, struct error *err);

/* A memfd with the state that a reader sees, or -1. It refuses a registry that is damaged. */
int registry_back_up(struct registry *reader, struct backup_totals *totals, struct error *err);

/* restore.c */

/* A file that is not trusted. It has a database, and then `log_bytes` of that database's log. */
struct backup_file {
    const char *name; /* for messages */
    int fd;
    int64_t log_bytes;
};

/* Copies the file to a place beside the registry at `path`, checks it, and brings it up to this
 * release. Returns a connection to the copy, or NULL. End it with registry_unstage(). */
struct registry *registry_stage(const char *path, const struct backup_file *file,
                                struct backup_totals *totals, struct error *err);
void registry_unstage(struct registry *staged, const char *path);

/* Whether the writer's file is in its place and undamaged, so that it can be overwritten. */
bool registry_is_sound(struct registry *writer, struct error *err);

/* Replaces all of a sound registry, in one transaction. */
bool registry_overwrite(struct registry *writer, struct registry *staged, struct error *err);

/* For any other: from now on, registry_open() puts the staged copy in the place of the file. No
 * connection may be used or opened between the two, but for listings that have begun. */
bool registry_appoint(const char *path, struct error *err);
