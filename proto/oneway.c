#include "proto/oneway.h"

#include <string.h>

static void scan_character(struct oneway_scan *scan, char c)
{
    if (scan->wanted && (scan->is_in_string || !strchr(" \t\r\n", c))) {
        scan->wanted = c == *scan->wanted ? scan->wanted + 1 : NULL;
        scan->is_oneway = scan->wanted && !*scan->wanted;
    }
    if (scan->is_in_string) {
        scan->is_in_string = c != '"' || scan->is_escaped;
        scan->is_escaped = c == '\\' && !scan->is_escaped;
        return;
    }
    scan->is_in_string = c == '"';
    scan->depth += (c == '{' || c == '[') - (c == '}' || c == ']');
    if (scan->depth == 1 && (c == '{' || c == ','))
        scan->wanted = "\"oneway\":true";
}

void oneway_scan_add(struct oneway_scan *scan, const char *piece)
{
    while (*piece && !scan->is_oneway) {
        scan_character(scan, *piece++);
        if (scan->is_in_string && !scan->is_escaped && !scan->wanted)
            piece += strcspn(piece, "\"\\");
    }
}
