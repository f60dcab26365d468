/* Where the state folder is, and which daemon holds it. Any thread.
 *
 * The one daemon that may write the folder has an exclusive flock() on its file `lock`, and says
 * there where it listens. That leads a client to it whatever socket the client would have chosen.
 */
#pragma once

#include "proto/address.h"

#define STATE_LOCK "lock"

/* The folder `given`; for NULL, OPKILN_STATE_DIR or the default. The result is absolute, or "" if
 * there is no home folder to have it in. */
bool state_folder_find(const char *given, char folder[static PATH_MAX], struct error *err);

/* What the lock file says. Fields that it lacks are zero. */
struct holder {
    int pid;
    struct sockaddr_un address;
    char host[96]; /* the machine's name and a mount namespace, in which `address` has meaning */
};

/* This process, listening at `address`. */
struct holder holder_of_self(const struct sockaddr_un *address);

struct holder holder_read(int lock);
bool holder_write(int lock, const struct holder *holder);

/* False if no daemon holds the state folder that the environment names. */
bool holder_find(struct holder *holder);
