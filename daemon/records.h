/* The daemon's way to the registry: its threads, and the records that requests are admitted by,
 * kept in memory so that the loop never waits for them. Loop thread. */
#pragma once

#include "daemon/process/home.h"
#include "daemon/sched/disk.h"
#include "daemon/sched/user.h"
#include "ops/record/record.h"
#include "registry/store/backup.h"
#include "registry/store/query.h"

/* A record that lasts while anyone holds it, even if the registry has replaced or removed it. */
struct held_record {
    struct record *record;
    int n_references;
};

static inline struct held_record *held_record_ref(struct held_record *held)
{
    held->n_references++;
    return held;
}

/* Takes NULL. */
void held_record_unref(struct held_record *held);

struct records_waiter {
    /* Called once, with an error or a record; held_record_ref() keeps that past the call. */
    void (*done)(struct records_waiter *waiter, struct held_record *record,
                 const struct error *err);
};

/* A lane is a thread with its own connection to the registry. There are three, so that a run waits
 * for neither a long query nor an import. The lane that writes comes last, because its connection
 * must close last. */
enum lane { LANE_LOOKUP, LANE_QUERY, LANE_CHANGE, N_LANES };

enum { N_REMEMBERED = 256 };

struct records {
    struct home *home;
    bool is_in_memory;          /* the state folder is not writable, so no change is allowed */
    struct error problem;       /* why the registry is in memory */
    struct disk lanes[N_LANES]; /* a task gets its connection from records_enter() */
    /* All NULL while the file cannot be opened. They change only under the lock, which each task
     * holds for reading. */
    struct registry *connections[N_LANES];
    pthread_rwlock_t lock;
    struct held_record **builtins;
    int n_builtins;
    struct remembered *remembered[N_REMEMBERED]; /* answers of the registry, by their hash */
    uint64_t n_changes;
};

/* `records` is zeroed. Call records_close() whatever the outcome.
 *
 * A damaged registry fails it only in a daemon that was started by hand. One that a client's call
 * started stays, since that call may be a restore, and reports the damage to all others. */
bool records_init(struct records *records, uv_loop_t *loop, struct home *home, struct error *err);

/* Call it once the loop has stopped. Then run the loop again, so that the handles close. */
void records_close(struct records *records);

/* On a lane's thread: its connection, or NULL. Call records_leave() when done with one. */
struct registry *records_enter(struct records *records, enum lane lane, struct error *err);
void records_leave(struct records *records);

/* On the thread of LANE_CHANGE, without records_enter(). Sets `was_replaced` if the file was not
 * fit to be overwritten, and another has taken its place. */
bool records_restore(struct records *records, const struct backup_file *file,
                     struct backup_totals *totals, bool *was_replaced, struct error *err);

/* The path at which a reader opens the registry. */
struct path records_path(const struct records *records);

/* The record of a primitive that a lookup would find, or NULL. It lasts as long as the daemon. */
struct held_record *records_find_builtin(const struct records *records, const char *catalog,
                                         const char *op, bool is_dynamic);

/* Finds a record as registry_find() does; a NULL `catalog` is `builtin`, then `user`. Calls
 * the waiter at once if the record is in memory. The names are copied. */
void records_get(struct records *records, const struct user *user, struct lookup lookup,
                 struct records_waiter *waiter);

/* After a change to the registry, and before it is acknowledged: makes the daemon and its clients
 * fetch their records again. */
bool records_changed(struct records *records, struct error *err);
