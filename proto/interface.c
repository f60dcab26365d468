#include "proto/interface.h"

#include "base/embed.h"

EMBED_TEXT(opkiln_interface_text, "proto/io.opkiln.varlink");
EMBED_TEXT(service_interface_text, "proto/org.varlink.service.varlink");
