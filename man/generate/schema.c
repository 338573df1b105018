/* The JSON Schema of every reply, from the field tables. */
#include <jansson.h>

#include "generate.h"
#include "ipc/idl.h"
#include "ipc/methods.h"

static json_t *reference(const struct field_table *table)
{
	return json_pack("{s:s+}", "$ref", "#/$defs/", table->name);
}

static json_t *nullable(const char *type)
{
	return json_pack("{s:[s,s]}", "type", type, "null");
}

static json_t *describe_value(const struct field *field)
{
	switch (field->type) {
	case FIELD_NUMBER:
		return json_pack("{s:[s,s], s:i}", "type", "integer", "null", "minimum", 0);
	case FIELD_REAL:
		return nullable("number");
	case FIELD_BOOL:
		return json_pack("{s:s}", "type", "boolean");
	case FIELD_ID:
	case FIELD_ADDRESS:
		return json_pack("{s:[s,s], s:s}", "type", "string", "null", "pattern",
				 field->type == FIELD_ID ? "^[0-9]+$" : "^0x[0-9a-f]+$");
	case FIELD_TEXT:
	case FIELD_STRING:
		return nullable("string");
	case FIELD_OBJECT:
		return reference(field->table);
	case FIELD_POINTER:
		return json_pack("{s:[o,{s:s}]}", "anyOf", reference(field->table), "type", "null");
	case FIELD_LIST:
		return json_pack("{s:s, s:o}", "type", "array", "items", reference(field->table));
	case FIELD_STRINGS:
		return json_pack("{s:s, s:{s:s}}", "type", "array", "items", "type", "string");
	case FIELD_JSON:
		return nullable("object");
	case FIELD_MAP:
		return json_pack("{s:s, s:o}", "type", "object", "additionalProperties",
				 nullable("integer"));
	default:
		return json_pack("{s:s}", "type", "string");
	}
}

/* Further properties are allowed, as a later version may add some. */
static json_t *describe_table(const struct field_table *table)
{
	json_t *properties = json_object();
	json_t *required = json_array();

	for (size_t i = 0; table && i < table->count; i++) {
		const struct field *field = &table->fields[i];
		json_t *value;

		if (field->type == FIELD_HISTOGRAM)
			continue;
		value = describe_value(field);
		json_object_set_new(value, "description", json_string(field->help));
		json_object_set_new(properties, field->name, value);
		if (!(field->flags & (FIELD_ROOT_ONLY | FIELD_DETAIL)))
			json_array_append_new(required, json_string(field->name));
	}
	return json_pack("{s:s, s:o, s:o}", "type", "object", "properties", properties, "required",
			 required);
}

/* One line for each definition, so that a diff names the type that changed. */
static void write_definition(FILE *out, const char *prefix, const char *name,
			     const struct field_table *table, bool first)
{
	json_auto_t *definition = describe_table(table);

	fprintf(out, "%s\n\"%s%s\": ", first ? "" : ",", prefix, name);
	json_dumpf(definition, out, 0);
}

void generate_schema(FILE *out, const struct product *product)
{
	const struct field_table *types[IDL_TYPE_LIMIT];
	size_t count = idl_types(&product->hub, types);
	struct endpoint endpoint;

	fputs("{\n\"$schema\": \"https://json-schema.org/draft/2020-12/schema\",\n"
	      "\"title\": \"A snapshot of hyptraced. The reply of any method M is "
	      "#/$defs/reply.M\",\n"
	      "\"$ref\": \"#/$defs/reply.Snapshot\",\n\"$defs\": {",
	      out);
	for (size_t i = 0; methods_get(&product->hub, i, &endpoint); i++)
		write_definition(out, "reply.", endpoint.method->name,
				 methods_reply_fields(&endpoint), !i);
	for (size_t i = 0; i < count; i++)
		write_definition(out, "", types[i]->name, types[i], false);
	fputs("\n}\n}\n", out);
}
