#include "ipc/idl.h"

#include <assert.h>

#include "ipc/methods.h"

static const char errors[] =
	"# What was asked for does not exist.\nerror NotFound (message: string)\n\n"
	"# The request makes no sense as it is.\nerror InvalidRequest (message: string)\n\n"
	"# Try again later.\nerror Busy (message: string)\n\n"
	"# Any other failure.\nerror Failed (message: string)\n";

static void collect(const struct field_table *table, const struct field_table **types,
		    size_t *count)
{
	for (size_t i = 0; table && i < table->count; i++) {
		const struct field_table *inner = table->fields[i].table;
		bool known = !inner;

		for (size_t j = 0; j < *count; j++)
			known |= types[j] == inner;
		if (known)
			continue;
		collect(inner, types, count);
		assert(*count < IDL_TYPE_LIMIT);
		types[(*count)++] = inner;
	}
}

size_t idl_types(const struct hub *hub, const struct field_table *types[IDL_TYPE_LIMIT])
{
	struct endpoint endpoint;
	size_t count = 0;

	for (size_t i = 0; methods_get(hub, i, &endpoint); i++)
		collect(methods_reply_fields(&endpoint), types, &count);
	return count;
}

void idl_write_type(struct buffer *out, const struct field *field, bool optional)
{
	static const struct {
		const char *text;
		bool nullable;
	} types[] = {
		[FIELD_NUMBER] = { "int", true },
		[FIELD_REAL] = { "float", true },
		[FIELD_BOOL] = { "bool" },
		[FIELD_ID] = { "string", true },
		[FIELD_ADDRESS] = { "string", true },
		[FIELD_TEXT] = { "string", true },
		[FIELD_STRING] = { "string", true },
		[FIELD_BYTES] = { "string" },
		[FIELD_OBJECT] = { "" },
		[FIELD_POINTER] = { "", true },
		[FIELD_LIST] = { "[]" },
		/* Its values may be null, which "[string]int" cannot say. */
		[FIELD_MAP] = { "object" },
		[FIELD_JSON] = { "object", true },
		[FIELD_LINES] = { "string" },
		[FIELD_STRINGS] = { "[]string" },
	};

	optional |= types[field->type].nullable || field->flags & (FIELD_ROOT_ONLY | FIELD_DETAIL);
	buffer_printf(out, "%s%s%s", optional ? "?" : "", types[field->type].text,
		      field->table ? field->table->name : "");
}

static void write_fields(struct buffer *out, const struct field_table *table, bool optional)
{
	bool any = false;

	buffer_add_char(out, '(');
	for (size_t i = 0; table && i < table->count; i++) {
		const struct field *field = &table->fields[i];

		if (field->type == FIELD_HISTOGRAM)
			continue;
		buffer_printf(out, "%s\n  # %s%s%s\n  %s: ", any ? "," : "", field->help,
			      field->flags & FIELD_ROOT_ONLY ? " Root only." : "",
			      field->flags & FIELD_DETAIL ? " Only with detail." : "", field->name);
		idl_write_type(out, field, optional);
		any = true;
	}
	buffer_add_string(out, any ? "\n)" : ")");
}

static void write_method(struct buffer *out, const struct endpoint *endpoint)
{
	const struct method *method = endpoint->method;

	buffer_printf(out, "# %s%s\n", method->help,
		      method->flags & METHOD_ROOT_ONLY ? " Root only." : "");
	if (method->flags & METHOD_STREAMS)
		buffer_add_string(out, "# [Requires 'more' flag]\n");
	buffer_printf(out, "method %s", method->name);
	write_fields(out, method->parameters, true);
	buffer_add_string(out, " -> ");
	write_fields(out, methods_reply_fields(endpoint), false);
	buffer_add_string(out, "\n\n");
}

void idl_write(struct buffer *out, const struct hub *hub)
{
	const struct field_table *types[IDL_TYPE_LIMIT];
	size_t count = idl_types(hub, types);
	struct endpoint endpoint;

	buffer_add_string(out, "# Hypervisor residency, fence chains and instruction trace.\n"
			       "interface " INTERFACE_NAME "\n\n");
	for (size_t i = 0; i < count; i++) {
		buffer_printf(out, "type %s ", types[i]->name);
		write_fields(out, types[i], false);
		buffer_add_string(out, "\n\n");
	}
	for (size_t i = 0; methods_get(hub, i, &endpoint); i++)
		write_method(out, &endpoint);
	buffer_add_string(out, errors);
}
