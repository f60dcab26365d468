#include "base/embed.h"
#include "ops/record/record.h"

EMBED_TEXT(builtin_records, "ops/record/builtin.jsonl");
