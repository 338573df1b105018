#include "core/field.h"

#include <math.h>
#include <string.h>

#include "core/histogram.h"

static const struct field quantiles[] = {
	FIELD(struct quantiles, p50_ns, NUMBER, "The median, within 1.6%."),
	FIELD(struct quantiles, p99_ns, NUMBER, "The 99th percentile, within 1.6%."),
	FIELD(struct quantiles, p999_ns, NUMBER, "The 99.9th percentile, within 1.6%."),
	FIELD(struct quantiles, max_ns, NUMBER, "The longest."),
};
const struct field_table quantiles_fields = FIELD_TABLE("Quantiles", struct quantiles, quantiles);

const struct field *field_find(const struct field_table *table, const char *name, size_t length)
{
	for (size_t i = 0; i < table->count; i++) {
		const struct field *field = &table->fields[i];

		if (strlen(field->name) == length && memcmp(field->name, name, length) == 0)
			return field;
	}
	return NULL;
}

const char *field_text(const struct field *field, const void *object)
{
	const char *text = field_value(field, object);

	if (field->type == FIELD_STRING)
		text = *(const char *const *)field_value(field, object);
	return text && text[0] ? text : NULL;
}

const void *field_child(const struct field *field, const void *object)
{
	const void *value = field_value(field, object);

	return field->type == FIELD_POINTER ? *(const void *const *)value : value;
}

const void *field_item(const struct field *field, const void *object, size_t index)
{
	const struct field_list *list = field_value(field, object);

	return index < list->count ? (const char *)list->items + index * field->table->size : NULL;
}

double field_number(const struct field *field, const void *object)
{
	const void *value = field_value(field, object);

	switch (field->type) {
	case FIELD_NUMBER:
		return ratio(*(const uint64_t *)value, 1);
	case FIELD_REAL:
		return *(const double *)value;
	case FIELD_BOOL:
		return *(const bool *)value;
	default:
		return NAN;
	}
}

void field_clear(const struct field_table *table, void *object)
{
	for (size_t i = 0; i < table->count; i++) {
		const struct field *field = &table->fields[i];
		void *value = (char *)object + field->offset;

		if (field->type == FIELD_NUMBER || field->type == FIELD_ID ||
		    field->type == FIELD_ADDRESS)
			*(uint64_t *)value = UNKNOWN;
		else if (field->type == FIELD_REAL)
			*(double *)value = NAN;
		else if (field->type == FIELD_OBJECT)
			field_clear(field->table, value);
		else
			memset(value, 0, field->size);
	}
}
