/* prometheus.h: writes a described struct in Prometheus's text format. */
#pragma once

#include "core/buffer.h"
#include "core/field.h"

#define METRIC_DEPTH_LIMIT 8
/* Further series of one metric are left out, as is one whose labels repeat another's. */
#define METRIC_SERIES_LIMIT 512

/* One metric, and the fields that lead to it from the root. */
struct metric {
	char name[128];
	const char *type;
	const struct field *path[METRIC_DEPTH_LIMIT];
	size_t depth;
};

/* Calls @visit for each metric that @table gives, with names that begin with @prefix. */
void prometheus_for_each(const struct field_table *table, const char *prefix,
			 void (*visit)(void *owner, const struct metric *metric), void *owner);

/* What is unknown has no sample. Returns the number of series that were left out. */
uint64_t prometheus_write(struct buffer *out, const struct field_table *table, const void *object,
			  const char *prefix);
