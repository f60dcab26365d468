/* A tensor that holds the members of a set. Any thread. */
#pragma once

#include "base/view.h"

/* Drops the axes along which members only repeat. Refuses a view whose strides make a great many
 * members of a few bytes, since a table's memory follows the count. */
bool members_trim(struct view *members, struct error *err);
