#include "registry/select/selection.h"

#include <stdarg.h>
#include <stdio.h>

void selection_note(struct selection *selection, const char *format, ...)
{
    char note[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(note, sizeof note, format, args);
    va_end(args);
    text_add_bytes(&selection->notes, note, strlen(note) + 1);
}

bool select_call_is_dynamic(const struct select_call *call)
{
    for (int i = 0; i < call->n_inputs; i++)
        for (int j = 0; call->inputs[i].has_shape && j < call->inputs[i].shape.rank; j++)
            if (call->inputs[i].shape.extents[j] < 0)
                return true;
    return false;
}
