#include "base/embed.h"
#include "ops/record.h"

EMBED_TEXT(builtin_records, "ops/builtin.jsonl");
