/* The interfaces that the daemon serves, and the protocol's limits. */
#pragma once

#define OPKILN_INTERFACE "io.opkiln"
#define SERVICE_INTERFACE "org.varlink.service"

/* The text of the .varlink files. */
extern const char opkiln_interface_text[];
extern const char service_interface_text[];

enum {
    MAX_CALL_BYTES = 8 << 20,
    MAX_CALL_VALUES = 4096, /* cJSON takes 64 bytes for each, and a call is parsed on the loop */
    MAX_CALL_DEPTH = 32,
    MAX_INLINE_BYTES = 1 << 20, /* of one tensor */
    MAX_LATER_KEYS = 15,        /* of one GetImage */
    MAX_PREPARED_SETS = 1024,   /* of one connection */
    MAX_REPLY_BYTES = 256 << 20,
    MAX_IMPORT_BYTES = 256 << 20, /* of all its files */
    MAX_IMPORT_FILES = 1000,
};
