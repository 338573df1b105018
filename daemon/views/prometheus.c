#include "views/prometheus.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>

#include "common/hash.h"
#include "common/text.h"
#include "core/histogram.h"

/* Bucket bounds are one less than every second power of two: ours end exactly there. */
#define FIRST_BOUND_BITS 10
#define LAST_BOUND_BITS 34

struct writer {
	struct buffer *out;
	const void *root;
	const struct metric *metric;
	struct buffer labels;
	/* The last outermost list, which most metrics walk again, and its items' labels. */
	const void *listed;
	struct buffer listed_labels;
	bool in_list;
	/* The metric's field is in nanoseconds. */
	bool is_ns;
	/* The hashes of this metric's labels, each at the first free place from its own. */
	uint64_t seen[2 * METRIC_SERIES_LIMIT];
	size_t series;
	uint64_t omitted;
};

static bool ends_with(const char *text, const char *end)
{
	return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static void enumerate(const struct field_table *table, const struct metric *parent,
		      void (*visit)(void *owner, const struct metric *metric), void *owner)
{
	assert(parent->depth < METRIC_DEPTH_LIMIT);
	for (const struct field *field = table->fields; field < table->fields + table->count;
	     field++) {
		struct metric metric = *parent;

		if (!field->metric || field->flags & (FIELD_ROOT_ONLY | FIELD_DETAIL))
			continue;
		snprintf(metric.name, sizeof(metric.name), "%s%s%s", parent->name,
			 field->metric[0] ? "_" : "", field->metric);
		metric.path[metric.depth++] = field;
		metric.type = ends_with(metric.name, "_total") ? "counter" : "gauge";
		if (field->type == FIELD_HISTOGRAM)
			metric.type = "histogram";
		if (field->table)
			enumerate(field->table, &metric, visit, owner);
		else
			visit(owner, &metric);
	}
}

void prometheus_for_each(const struct field_table *table, const char *prefix,
			 void (*visit)(void *owner, const struct metric *metric), void *owner)
{
	struct metric root = { 0 };

	TEXT_SET(root.name, prefix);
	enumerate(table, &root, visit, owner);
}

/* NAME="VALUE", after a comma unless @out is empty. */
static void add_label(struct buffer *out, const char *name, const char *value)
{
	char clean[256];

	text_clean(clean, sizeof(clean), value, strlen(value));
	if (out->length)
		buffer_add_char(out, ',');
	buffer_add_string(out, name);
	buffer_add_string(out, "=\"");
	for (const char *at = clean; *at; at++) {
		if (*at == '"' || *at == '\\')
			buffer_add_char(out, '\\');
		buffer_add_char(out, *at);
	}
	buffer_add_char(out, '"');
}

static void add_labels(struct buffer *out, const struct field_table *table, const void *item)
{
	for (const struct field *field = table->fields; field < table->fields + table->count;
	     field++) {
		char number[24] = "";

		if (!(field->flags & FIELD_LABEL))
			continue;
		if (field->type == FIELD_TEXT || field->type == FIELD_STRING) {
			add_label(out, field->label ?: field->name, field_text(field, item) ?: "");
			continue;
		}
		if (*(const uint64_t *)field_value(field, item) != UNKNOWN)
			snprintf(number, sizeof(number), "%" PRIu64,
				 *(const uint64_t *)field_value(field, item));
		add_label(out, field->label ?: field->name, number);
	}
}

/* A repeated series would make Prometheus refuse the whole scrape. */
static bool begin_series(struct writer *writer)
{
	const struct metric *metric = writer->metric;
	uint64_t hash = hash_bytes(writer->labels.data, writer->labels.length) ?: 1;
	size_t place = hash % ARRAY_SIZE(writer->seen);

	if (!writer->series)
		memset(writer->seen, 0, sizeof(writer->seen));
	while (writer->seen[place] && writer->seen[place] != hash)
		place = (place + 1) % ARRAY_SIZE(writer->seen);
	if (writer->seen[place] || writer->series == METRIC_SERIES_LIMIT) {
		writer->omitted++;
		return false;
	}
	if (!writer->series)
		buffer_printf(writer->out, "# HELP %s %s\n# TYPE %s %s\n", metric->name,
			      metric->path[metric->depth - 1]->help, metric->name, metric->type);
	writer->seen[place] = hash;
	writer->series++;
	return true;
}

static void write_name(struct writer *writer, const char *suffix)
{
	buffer_add_string(writer->out, writer->metric->name);
	buffer_add_string(writer->out, suffix);
	if (writer->labels.length) {
		buffer_add_char(writer->out, '{');
		buffer_add(writer->out, writer->labels.data, writer->labels.length);
		buffer_add_char(writer->out, '}');
	}
	buffer_add_char(writer->out, ' ');
}

static void write_number(struct writer *writer, const char *suffix, uint64_t value, bool is_ns)
{
	write_name(writer, suffix);
	if (is_ns)
		buffer_add_billionths(writer->out, value);
	else
		buffer_add_number(writer->out, value);
	buffer_add_char(writer->out, '\n');
}

static void write_bucket(struct writer *writer, const char *bound, uint64_t count)
{
	size_t length = writer->labels.length;

	add_label(&writer->labels, "le", bound);
	write_number(writer, "_bucket", count, false);
	writer->labels.length = length;
}

static void write_histogram(struct writer *writer, const struct histogram *histogram)
{
	unsigned int bucket = 0;
	uint64_t count = 0;
	char bound[32];

	for (int bits = FIRST_BOUND_BITS; bits <= LAST_BOUND_BITS; bits += 2) {
		for (; bucket < histogram_bucket(1ULL << bits); bucket++)
			count += histogram->buckets[bucket];
		snprintf(bound, sizeof(bound), "%.11g", (double)((1ULL << bits) - 1) / NS_PER_S);
		write_bucket(writer, bound, count);
	}
	write_bucket(writer, "+Inf", histogram->count);
	write_number(writer, "_sum", histogram->sum, true);
	write_number(writer, "_count", histogram->count, false);
}

static void write_sample(struct writer *writer, const struct field *field, const void *object)
{
	const void *value = field_value(field, object);

	if (field->type == FIELD_HISTOGRAM) {
		if (*(const struct histogram *const *)value && begin_series(writer))
			write_histogram(writer, *(const struct histogram *const *)value);
	} else if (!isfinite(field_number(field, object)) || !begin_series(writer)) {
		return;
	} else if (field->type == FIELD_NUMBER) {
		write_number(writer, "", *(const uint64_t *)value, writer->is_ns);
	} else {
		write_name(writer, "");
		buffer_printf(writer->out, "%.9g\n", field_number(field, object));
	}
}

static void remember_labels(struct writer *writer, const struct field *field, const void *object)
{
	const void *item;

	writer->listed = field_value(field, object);
	writer->listed_labels.length = 0;
	for (size_t i = 0; (item = field_item(field, object, i)); i++) {
		add_labels(&writer->labels, field->table, item);
		buffer_add(&writer->listed_labels, buffer_string(&writer->labels),
			   writer->labels.length + 1);
		writer->labels.length = 0;
	}
}

static void descend(struct writer *writer, size_t depth, const void *object);

static void descend_outermost(struct writer *writer, size_t depth, const void *object)
{
	const struct field *field = writer->metric->path[depth];
	const char *labels;
	const void *item;

	if (writer->listed != field_value(field, object))
		remember_labels(writer, field, object);
	labels = buffer_string(&writer->listed_labels);
	writer->in_list = true;
	for (size_t i = 0; !writer->listed_labels.failed && (item = field_item(field, object, i));
	     i++, labels += strlen(labels) + 1) {
		buffer_add_string(&writer->labels, labels);
		descend(writer, depth + 1, item);
		writer->labels.length = 0;
	}
	writer->in_list = false;
}

static void descend(struct writer *writer, size_t depth, const void *object)
{
	const struct field *field = writer->metric->path[depth];
	size_t length = writer->labels.length;
	const void *item;

	if (!object)
		return;
	if (!field->table) {
		write_sample(writer, field, object);
	} else if (field->type != FIELD_LIST) {
		descend(writer, depth + 1, field_child(field, object));
	} else if (!writer->in_list) {
		descend_outermost(writer, depth, object);
	} else {
		for (size_t i = 0; (item = field_item(field, object, i)); i++) {
			add_labels(&writer->labels, field->table, item);
			descend(writer, depth + 1, item);
			writer->labels.length = length;
		}
	}
}

static void write_metric(void *owner, const struct metric *metric)
{
	struct writer *writer = owner;

	writer->metric = metric;
	writer->series = 0;
	writer->is_ns = ends_with(metric->path[metric->depth - 1]->name, "_ns");
	descend(writer, 0, writer->root);
	writer->metric = NULL;
}

uint64_t prometheus_write(struct buffer *out, const struct field_table *table, const void *object,
			  const char *prefix)
{
	struct writer writer = { .out = out, .root = object };

	prometheus_for_each(table, prefix, write_metric, &writer);
	out->failed |= writer.labels.failed || writer.listed_labels.failed;
	buffer_free(&writer.listed_labels);
	buffer_free(&writer.labels);
	return writer.omitted;
}
