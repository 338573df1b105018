/* hyptraced-fields(7) and hyptraced-metrics(7), from the method and field tables. */
#include "generate.h"
#include "ipc/idl.h"
#include "ipc/methods.h"
#include "roff.h"
#include "views/metrics.h"

static void describe_fields(FILE *out, const struct field_table *table)
{
	for (size_t i = 0; table && i < table->count; i++) {
		CLEANUP(buffer_free) struct buffer type = { 0 };
		const struct field *field = &table->fields[i];

		if (field->type == FIELD_HISTOGRAM)
			continue;
		idl_write_type(&type, field, false);
		roff_term(out, field->name, buffer_string(&type));
		roff_text(out, "%s%s%s", field->help,
			  field->flags & FIELD_ROOT_ONLY ? " Root only." : "",
			  field->flags & FIELD_DETAIL ? " Only with detail." : "");
	}
}

static void describe_method(FILE *out, const struct endpoint *endpoint)
{
	const struct method *method = endpoint->method;

	fprintf(out, ".SS " INTERFACE_NAME ".%s\n", method->name);
	roff_text(out, "%s%s%s", method->help,
		  method->flags & METHOD_ROOT_ONLY ? " Root only." : "",
		  method->flags & METHOD_STREAMS ? " The call must set \"more\"." : "");
	if (method->parameters)
		fputs(".PP\nParameters, all optional unless it says so:\n", out);
	describe_fields(out, method->parameters);
	fputs(".PP\nReply:\n", out);
	describe_fields(out, methods_reply_fields(endpoint));
}

static void describe_spans(FILE *out, const char *domain, const struct span_ring *ring)
{
	for (size_t i = 0; ring && i < ring->kind_count; i++) {
		const struct span_kind *kind = &ring->kinds[i];

		roff_term(out, kind->name, domain);
		roff_text(out, "%s", kind->help);
		for (size_t j = 0; j < SPAN_VALUES; j++)
			if (kind->values[j])
				roff_text(out, "It has values.%s.", kind->values[j]);
	}
}

void generate_fields_manual(FILE *out, const struct product *product)
{
	const struct field_table *types[IDL_TYPE_LIMIT];
	const struct hub *hub = &product->hub;
	struct endpoint endpoint;

	roff_begin(out, "hyptraced-fields", 7,
		   "the methods of hyptraced, and every field of their replies");
	fputs(".SH DESCRIPTION\n", out);
	roff_text(out,
		  "Durations and times end in _ns. A share runs from 0 to 1. A 64-bit identifier "
		  "or an address is a string. A type that begins with ? may be null, which means "
		  "that it is not known, never that it is 0. In a name from the kernel or from a "
		  "user, a control character or a byte that is not UTF-8 is the text \\xNN.\n"
		  "Methods and fields are only ever added. The same tables give "
		  "io.hyptraced.varlink and schema.json in /usr/share/hyptraced.");
	fputs(".SH METHODS\n", out);
	for (size_t i = 0; methods_get(hub, i, &endpoint); i++)
		describe_method(out, &endpoint);
	fputs(".SH TYPES\n", out);
	for (size_t i = idl_types(hub, types); i-- > 0;) {
		fprintf(out, ".SS %s\n", types[i]->name);
		describe_fields(out, types[i]);
	}
	fputs(".SH KINDS OF SPAN\n", out);
	for (size_t i = 0; i < hub->collector_count; i++)
		describe_spans(out, hub->collectors[i].ops->name,
			       hub_spans(hub, hub->collectors[i].ops->name));
	for (size_t i = 0; i < hub->view_count; i++)
		describe_spans(out, hub->views[i].ops->name,
			       hub_spans(hub, hub->views[i].ops->name));
	roff_end(out);
}

static void describe_metric(void *out, const struct metric *metric)
{
	CLEANUP(buffer_free) struct buffer detail = { 0 };
	const char *before = " by ";

	buffer_add_string(&detail, metric->type);
	for (size_t i = 0; i < metric->depth; i++) {
		const struct field_table *table = metric->path[i]->table;

		for (size_t j = 0; metric->path[i]->type == FIELD_LIST && j < table->count; j++) {
			if (table->fields[j].flags & FIELD_LABEL) {
				buffer_printf(&detail, "%s%s", before,
					      table->fields[j].label ?: table->fields[j].name);
				before = ", ";
			}
		}
	}
	roff_term(out, metric->name, buffer_string(&detail));
	roff_text(out, "%s", metric->path[metric->depth - 1]->help);
}

void generate_metrics_manual(FILE *out, const struct product *product)
{
	roff_begin(out, "hyptraced-metrics", 7, "the Prometheus metrics of hyptraced");
	fputs(".SH DESCRIPTION\n", out);
	roff_text(out, "GET /metrics and `hyptracectl metrics` give these. Times are in seconds. A "
		       "figure that is not known has no sample. A metric has 512 series at most.\n"
		       "A histogram's bounds are one nanosecond less than 2^10, 2^12 and so on to "
		       "2^34 ns, where the daemon's own buckets end, so its counts are exact.");
	fputs(".SH METRICS\n", out);
	metrics_for_each(&product->hub, describe_metric, out);
	roff_end(out);
}
