/* idl.h: the Varlink description of the interface, from the method and field tables. */
#pragma once

#include "core/buffer.h"
#include "views/hub.h"

#define IDL_TYPE_LIMIT 256

/* The tables that replies nest, each once, inner ones first. Returns their number. */
size_t idl_types(const struct hub *hub, const struct field_table *types[IDL_TYPE_LIMIT]);

void idl_write(struct buffer *out, const struct hub *hub);

/* Such as "?int" or "[]HypCpu". With @optional it may always be left out. */
void idl_write_type(struct buffer *out, const struct field *field, bool optional);
