#include "base/embed.h"

EMBED_TEXT(registry_schema, "registry/store/schema.sql");
