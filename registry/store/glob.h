/* The shell patterns of filters. Any thread. Private to registry/store/. */
#pragma once

#include "registry/read/spelling.h"

/* The characters that make a filter's value a pattern. */
#define GLOB_SIGNS "*?[\\"

/* Past the first item of a pattern that is not empty: an expression in brackets, a backslash and
 * the byte after it, or any other byte. */
const char *glob_skip_item(const char *pattern);

/* As a shell matches the name of a file, in UTF-8. */
bool glob_matches(const char *pattern, const char *name);

/* For the name of an operator, whose letter case and underscores do not count. */
bool glob_matches_operator(const char *pattern, const char *op_name);
