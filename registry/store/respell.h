/* Brings stored records to this release's spellings. Private to registry/store/. */
#pragma once

#include "registry/store/registry.h"

/* Raise it when respell_records() has learnt something, so that each registry goes through it. */
enum { RESPELLING = 1 };

/* STORE_ALL fills the tables again from each record's text, which alone has a checksum. */
enum respelling { STORE_IF_CHANGED, STORE_ALL };

/* Within the caller's transaction. An earlier release kept words that it did not know, such as
 * fp16, in the canonical record, and rounded its numbers. What `export` gives stays as it is,
 * unless that was not JSON. */
bool respell_records(struct registry *registry, enum respelling which, struct error *err);
