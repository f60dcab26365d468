/* The protocol's `Tensor`. Any thread. */
#pragma once

#include "base/format_view.h"
#include "base/text.h"
#include "json/read.h"

enum { NO_BUFFER = 0 };

/* Where a tensor's bytes are: in a registered buffer, inline, or, for `Explain`, nowhere. */
struct placement {
    int64_t buffer;
    const char *base64; /* borrowed, or NULL */
    int64_t offset;
};

/* Leaves the view without data. `reshape_type` is its operand's in the record, or NULL. */
bool tensor_read(const cJSON *json, const char *reshape_type, struct view *view,
                 struct placement *placement, struct error *err);

/* Decodes an inline tensor into the empty `storage`, and points the view there. */
bool tensor_load_inline(struct view *view, const struct placement *placement, struct text *storage,
                        struct error *err);

/* By reference, or with NO_BUFFER as a description alone. */
void tensor_write(struct text *text, const char *key, const struct view *view, int64_t buffer,
                  int64_t offset);

/* With its contents: in row-major order, or if it has a format, as they lie. */
void tensor_write_inline(struct text *text, const char *key, const struct view *view);
