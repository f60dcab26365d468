/* Streams. A stream is only a lock, because operators and copies run on the calling thread. Any
 * thread. */
#pragma once

#include "status.h"

/* Waits until no other thread is in the stream. Returns false, with a message, for an unknown
 * stream. */
bool stream_enter(const char *function, aclrtStream stream);
void stream_leave(aclrtStream stream);
