/* Streams. One is a lock: work is done by the thread that asks for it. Any thread. */
#pragma once

#include "status.h"

/* Waits for the stream's turn. False, with a message, for what is not a stream. */
bool stream_enter(const char *function, aclrtStream stream);
void stream_leave(aclrtStream stream);
