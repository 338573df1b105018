/*
 * field.h: const tables that describe plain structs. Walkers turn the same
 * tables into JSON, Prometheus text, the Varlink description, the JSON Schema
 * and the manual, and read a call's parameters by them.
 */
#pragma once

#include "core/window.h"

enum field_type {
	FIELD_NUMBER, /* uint64_t below 2^63; UNKNOWN is null */
	FIELD_REAL, /* double; NAN is null */
	FIELD_BOOL, /* bool */
	FIELD_ID, /* uint64_t, as a decimal string; UNKNOWN is null */
	FIELD_ADDRESS, /* uint64_t, as a hex string; UNKNOWN is null */
	FIELD_TEXT, /* char[], a name from outside; empty is null */
	FIELD_STRING, /* const char *, a name from outside; NULL or empty is null */
	FIELD_BYTES, /* struct field_bytes, as base64: for files on their way out */
	FIELD_OBJECT, /* a struct that .table describes */
	FIELD_POINTER, /* a pointer to one; NULL is null */
	FIELD_LIST, /* struct field_list of them */
	FIELD_MAP, /* struct field_list of struct field_pair, as one object */
	FIELD_LINES, /* const char *, text of our own that keeps its newlines */
	FIELD_STRINGS, /* struct field_list of const char * */
	FIELD_JSON, /* const char *, an object that we wrote earlier, on one line; NULL is null */
	FIELD_HISTOGRAM, /* const struct histogram * of ns; in metrics only */
};

enum field_flag {
	FIELD_ROOT_ONLY = 1 << 0, /* left out for other users */
	FIELD_DETAIL = 1 << 1, /* left out unless detail is asked for */
	FIELD_LABEL = 1 << 2, /* names its list item, in metrics and in health rules */
	FIELD_PAGED = 1 << 3, /* a list that may hold only the first page of its items */
};

struct field_list {
	const void *items;
	size_t count;
};

struct field_pair {
	const char *key;
	uint64_t value;
};

struct field_bytes {
	const void *data;
	size_t size;
};

/*
 * A metric's name is "hyptraced" and the .metric of each field on the way to
 * it, joined by "_". An object or list without one holds no metrics; "" adds
 * nothing to the name. A name that ends in "_total" is a counter. A field that
 * ends in "_ns" is given in seconds. Labels must be few: no pids, no fence ids.
 */
struct field {
	const char *name;
	const char *help;
	const char *metric;
	const struct field_table *table;
	size_t offset;
	size_t size;
	enum field_type type;
	unsigned int flags;
	/* With FIELD_LABEL, if @name would not tell it from the labels round it. */
	const char *label;
};

/* @name is the type's name in Varlink and in the schema: CamelCase and unique. */
struct field_table {
	const char *name;
	size_t size;
	const struct field *fields;
	size_t count;
};

/* FIELD(struct x, stays, NUMBER, "Stays that ended.", .metric = "stays_total") */
#define FIELD(parent, member, kind, ...) FIELD_AS(#member, parent, member, kind, __VA_ARGS__)
#define FIELD_AS(key, parent, member, kind, ...)                                       \
	{                                                                              \
		.name = key, .type = FIELD_##kind, .offset = offsetof(parent, member), \
		.size = sizeof(__typeof__(((parent *)0)->member)), .help = __VA_ARGS__ \
	}

#define FIELD_TABLE(type_name, parent, array)                       \
	{                                                           \
		type_name, sizeof(parent), array, ARRAY_SIZE(array) \
	}

/* total, last_1s, last_10s and last_60s from an array of WINDOW_COUNT structs. */
#define FIELD_WINDOWS(parent, array, row_table)                                                 \
	FIELD_AS("total", parent, array[WINDOW_TOTAL], OBJECT, "Since start.",                  \
		 .table = (row_table), .metric = ""),                                           \
		FIELD_AS("last_1s", parent, array[WINDOW_1S], OBJECT, "The last whole second.", \
			 .table = (row_table)),                                                 \
		FIELD_AS("last_10s", parent, array[WINDOW_10S], OBJECT,                         \
			 "The last 10 whole seconds.", .table = (row_table)),                   \
		FIELD_AS("last_60s", parent, array[WINDOW_60S], OBJECT,                         \
			 "The last 60 whole seconds.", .table = (row_table))

/* Describes struct quantiles. */
extern const struct field_table quantiles_fields;

static inline const void *field_value(const struct field *field, const void *object)
{
	return (const char *)object + field->offset;
}

/* NULL if @table has no field of the first @length bytes of @name. */
const struct field *field_find(const struct field_table *table, const char *name, size_t length);

/* The value of a TEXT or STRING field; NULL if it is null. */
const char *field_text(const struct field *field, const void *object);

/* The struct that an OBJECT or POINTER field leads to; NULL if it is null. */
const void *field_child(const struct field *field, const void *object);

/* Item @index of a LIST field; NULL past its end. */
const void *field_item(const struct field *field, const void *object, size_t index);

/* The value of a NUMBER, REAL or BOOL field; NAN if it is null or none of them. */
double field_number(const struct field *field, const void *object);

/* Sets every field of @object to null, false or empty. */
void field_clear(const struct field_table *table, void *object);
