/* Where the daemon is, and whether that place can be trusted. Any thread. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Where `opkilnd --system` listens. A client uses it only when told to, and starts no daemon there.
 */
#define SYSTEM_SOCKET "/run/opkiln/socket"

/* The path that the user has named: `path`, or for NULL OPKILN_SOCKET. NULL if there is none. */
const char *address_named(const char *path);

/* The socket that is named, or else the default one. The result is absolute. */
bool address_find(const char *path, struct sockaddr_un *address, struct error *err);

/* An abstract socket has no file, and so needs no folder. We write its name with a leading '@'. */
static inline bool address_is_abstract(const struct sockaddr_un *address)
{
    return address->sun_path[0] == '@';
}

/* Refuses a folder in which another user could replace the socket. One that is not there passes. */
bool address_check_folder(const struct sockaddr_un *address, struct error *err);

/* Whether only root, or the user that root gave the folder to, can have put a socket there. */
bool address_is_from_root(const struct sockaddr_un *address);

/* Writes the socket's folder to `folder`. */
void address_folder(const struct sockaddr_un *address,
                    char folder[static sizeof address->sun_path]);

/* A socket, or -1 with errno set: EAGAIN if the daemon's backlog stayed full for so long. */
int address_connect(const struct sockaddr_un *address, int timeout_ms);

/* As bind(). */
int address_bind(int socket, const struct sockaddr_un *address);

/* Whoever connected, or whoever called listen(). The uid is -1 if that cannot be told. */
struct ucred socket_peer(int socket);

/* Joins a relative `path` to the working directory. */
bool path_make_absolute(const char *path, char absolute[static PATH_MAX], struct error *err);

/* Whether the peer has yet to read something that was sent. */
bool socket_has_unread(int socket);
