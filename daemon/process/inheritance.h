/* What a daemon inherits from the program that starts it. Main thread, before any other starts. */
#pragma once

/* Drops what belongs to that one program, as far as a process may: its processors and memory nodes,
 * priorities, soft limits and umask. The client has already left out its environment and signals.
 */
void inheritance_drop(void);

/* Each client takes an fd, and the usual soft limit of 1024 is there only for select(). */
void inheritance_raise_fd_limit(void);
