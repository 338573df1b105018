/* Hypervisor residency, as `snapshot` and `stream --hyp` show it. */
#include <math.h>
#include <string.h>

#include "render/domain.h"
#include "render/format.h"
#include "render/output.h"
#include "render/vms.h"
#include "reply.h"

/* Without --detail. */
#define CPU_ROWS 16
#define OTHER_ROWS 8
#define LONGEST_ROWS 3
/* What a line of the stream has left. */
#define VM_COLUMNS 13

static double figure(const json_t *item, const char *window, const char *key)
{
	return reply_number(reply_get(item, window), key);
}

struct listing {
	const char *list;
	/* The figure that ranks its items. */
	const char *key;
	size_t limit;
	/* A list that is shown whole stays in the reply's order. */
	bool keep_order;
	const char *titles;
	void (*add_row)(struct grid *grid, const json_t *item, const json_t *figures);
};

static void print_listing(const struct listing *listing, const json_t *section,
			  const struct snapshot_look *look)
{
	const json_t *list = reply_get(section, listing->list);
	json_auto_t *ranked = reply_ranked(list, look->window, listing->key);
	size_t count = json_array_size(list);
	size_t shown = look->detail || count < listing->limit ? count : listing->limit;
	struct grid *grid;

	if (!count)
		return;
	if (!listing->keep_order || shown < count)
		list = ranked;
	grid = grid_new(listing->titles);
	for (size_t i = 0; i < shown; i++) {
		const json_t *item = json_array_get(list, i);

		listing->add_row(grid, item, reply_get(item, look->window));
	}
	putchar('\n');
	grid_print(grid);
	if (shown < count)
		printf("... and %zu with less; --detail lists them\n", count - shown);
}

static void add_all(struct grid *grid, const json_t *figures, struct word (*format)(double),
		    const char *const *keys)
{
	for (; *keys; keys++)
		grid_add(grid, format(reply_number(figures, *keys)).text);
}

#define ADD(grid, figures, format, ...) \
	add_all(grid, figures, format, (const char *const[]){ __VA_ARGS__, NULL })

static void add_cpu(struct grid *grid, const json_t *cpu, const json_t *figures)
{
	ADD(grid, cpu, format_id, "cpu");
	ADD(grid, figures, format_share, "hyp_share", "guest_share", "firmware_share",
	    "host_share");
	ADD(grid, figures, format_rate, "stays_per_second");
	ADD(grid, figures, format_duration, "p50_ns", "p99_ns", "max_stay_ns");
	ADD(grid, figures, format_share, "coverage");
}

/* What users call a reason or a stay. */
static const char *title_of(const json_t *item)
{
	return reply_text(item, "name", reply_text(item, "reason", "?"));
}

static void add_reason(struct grid *grid, const json_t *reason, const json_t *figures)
{
	grid_add(grid, title_of(reason));
	ADD(grid, figures, format_duration, "hyp_ns");
	ADD(grid, figures, format_count, "stays");
	ADD(grid, figures, format_rate, "stays_per_second");
	ADD(grid, figures, format_duration, "p50_ns", "p99_ns", "p999_ns", "max_stay_ns");
}

static void add_vcpu(struct grid *grid, const json_t *vcpu, const json_t *figures)
{
	grid_add(grid, reply_text(vcpu, "vm", NULL));
	ADD(grid, vcpu, format_id, "tid");
	ADD(grid, figures, format_count, "traced_exits");
	ADD(grid, figures, format_duration, "hyp_ns", "traced_guest_ns", "max_stay_ns");
	grid_add(grid, reply_text(vcpu, "cgroup", NULL));
}

static void print_verdict(const json_t *section, const char *window)
{
	const json_t *all = reply_get(section, window);
	json_auto_t *reasons = reply_ranked(reply_get(section, "reasons"), window, "hyp_ns");
	const json_t *reason = json_array_get(reasons, 0);
	size_t cpus = json_array_size(reply_get(section, "cpus"));

	putchar('\n');
	if (!(reply_number(all, "covered_ns") > 0))
		print_paragraph("Nothing was traced in this time.");
	else if (!reason || !(reply_number(all, "stays") > 0))
		print_paragraph("No CPU entered the hypervisor.");
	else
		print_paragraph("%zu CPU%s spent %s of the time in the hypervisor: %s in %s stays. "
				"The costliest reason was %s.",
				cpus, cpus == 1 ? "" : "s",
				format_share(reply_number(all, "hyp_share")).text,
				format_duration(reply_number(all, "hyp_ns")).text,
				format_count(reply_number(all, "stays")).text, title_of(reason));
}

static void print_longest(const json_t *section, const struct snapshot_look *look)
{
	bool total = strcmp(look->window, "total") == 0;
	const json_t *stays = reply_get(section, total ? "longest" : "longest_last_60s");
	struct grid *grid = grid_new(total ? ">LONGEST|>AT|>CPU|REASON|>THREAD|VM" :
					     ">LONGEST IN 60 S|>AT|>CPU|REASON|>THREAD|VM");

	for (size_t i = 0; i < json_array_size(stays) && (look->detail || i < LONGEST_ROWS); i++) {
		const json_t *stay = json_array_get(stays, i);

		ADD(grid, stay, format_duration, "duration_ns");
		grid_add(grid,
			 format_time(reply_number(stay, "start_ns"), look->wall_offset_ns).text);
		ADD(grid, stay, format_id, "cpu");
		grid_add(grid, title_of(stay));
		ADD(grid, stay, format_id, "tid");
		grid_add(grid, reply_text(stay, "process", NULL));
	}
	if (json_array_size(stays))
		putchar('\n');
	grid_print(grid);
}

static void print_doubts(const json_t *section, const char *window)
{
	const json_t *all = reply_get(section, window);
	json_t *other;
	size_t i;

	putchar('\n');
	fputs(style(reply_number(all, "lost_events") > 0 ? STYLE_WARNING : STYLE_PLAIN), stdout);
	print_paragraph(
		"Lost: %s. Unpaired: %s. Clock steps: %s. Malformed lines: %s. Resolution: %s.",
		format_count(reply_number(all, "lost_events")).text,
		format_count(reply_number(all, "unpaired")).text,
		format_count(reply_number(all, "clock_steps")).text,
		format_count(reply_number(section, "odd_lines")).text,
		format_duration(reply_number(section, "resolution_ns")).text);
	fputs(style(STYLE_PLAIN), stdout);
	if (reply_number(section, "invalid_hypercalls") > 0)
		print_paragraph("Hypercalls refused as invalid: %s.",
				format_count(reply_number(section, "invalid_hypercalls")).text);
	json_array_foreach(reply_get(section, "other_events"), i, other)
		print_paragraph("Other event: %s, %s times.", reply_text(other, "name", "?"),
				format_count(reply_number(other, "count")).text);
}

static void print_aborts(const json_t *section, const struct snapshot_look *look)
{
	const json_t *aborts = reply_get(section, "aborts");
	struct grid *grid = grid_new(">ABORTS SINCE START|>ADDRESS|>LAST ESR");

	for (size_t i = 0; i < json_array_size(aborts) && (look->detail || i < LONGEST_ROWS); i++) {
		ADD(grid, json_array_get(aborts, i), format_count, "aborts");
		grid_add(grid, reply_text(json_array_get(aborts, i), "address", NULL));
		grid_add(grid, reply_text(json_array_get(aborts, i), "esr", NULL));
	}
	if (json_array_size(aborts))
		putchar('\n');
	grid_print(grid);
}

static void add_hypercall(struct grid *grid, const json_t *hypercall, const json_t *figures)
{
	grid_add(grid,
		 reply_text(hypercall, "name", format_id(reply_number(hypercall, "number")).text));
	ADD(grid, figures, format_count, "calls");
	ADD(grid, figures, format_duration, "call_ns", "hyp_ns", "p50_ns", "p99_ns", "max_call_ns");
}

static void print_callers(const json_t *hypercall, bool all)
{
	const json_t *callers = reply_get(hypercall, "callers");
	struct grid *grid = grid_new("PROCESS|>PID|FUNCTION|>CALLS|>TIME|>P99");

	for (size_t i = 0; i < json_array_size(callers) && (all || i < LONGEST_ROWS); i++) {
		const json_t *caller = json_array_get(callers, i);

		grid_add(grid, reply_text(caller, "process", NULL));
		ADD(grid, caller, format_id, "pid");
		grid_add(grid, reply_text(caller, "function", NULL));
		ADD(grid, caller, format_count, "total.calls");
		ADD(grid, caller, format_duration, "total.call_ns", "total.p99_ns");
	}
	putchar('\n');
	print_paragraph(
		"Who called %s, since start:",
		reply_text(hypercall, "name", format_id(reply_number(hypercall, "number")).text));
	grid_print(grid);
}

static void print_hypercalls(const json_t *section, const struct snapshot_look *look)
{
	static const struct listing listing = { "hypercalls",
						"call_ns",
						OTHER_ROWS,
						false,
						"HYPERCALL|>CALLS|>TIME|>IN HYP|>P50|>P99|>MAX",
						add_hypercall };
	json_auto_t *ranked =
		reply_ranked(reply_get(section, "hypercalls"), look->window, "call_ns");

	print_listing(&listing, section, look);
	for (size_t i = 0; i < json_array_size(ranked) && (look->detail || !i); i++)
		print_callers(json_array_get(ranked, i), look->detail);
	if (reply_number(section, "lost_hypercalls") > 0)
		print_paragraph("%s hypercalls were lost, and are in none of these figures.",
				format_count(reply_number(section, "lost_hypercalls")).text);
}

static void print_trace(const json_t *section, const struct snapshot_look *look)
{
	static const struct listing listings[] = {
		{ "cpus", "hyp_ns", CPU_ROWS, true,
		  ">CPU|>HYP|>GUEST|>FIRMW|>HOST|>STAYS/S|>P50|>P99|>MAX|>SEEN", add_cpu },
		{ "reasons", "hyp_ns", OTHER_ROWS, false,
		  "REASON|>TIME|>STAYS|>STAYS/S|>P50|>P99|>P99.9|>MAX", add_reason },
		{ "vcpus", "hyp_ns", OTHER_ROWS, false,
		  "VM|>THREAD|>EXITS|>IN HYP|>IN GUEST|>MAX STAY|CGROUP", add_vcpu },
	};

	print_verdict(section, look->window);
	for (size_t i = 0; i < ARRAY_SIZE(listings); i++)
		print_listing(&listings[i], section, look);
	print_hypercalls(section, look);
	print_aborts(section, look);
	print_longest(section, look);
	print_doubts(section, look->window);
}

static void add_counted_cpu(struct grid *grid, const json_t *cpu, const json_t *figures)
{
	ADD(grid, cpu, format_id, "cpu");
	ADD(grid, figures, format_share, "el2_share");
	ADD(grid, figures, format_duration, "el2_ns");
}

static void print_counter(const json_t *section, const struct snapshot_look *look)
{
	static const struct listing cpus = { "cpus", "el2_ns",		CPU_ROWS,
					     true,   ">CPU|>HYP|>TIME", add_counted_cpu };

	putchar('\n');
	print_paragraph("By their cycle counters, the CPUs spent %s of the time in the hypervisor.",
			format_share(figure(section, look->window, "el2_share")).text);
	print_listing(&cpus, section, look);
}

static void print_snapshot(const json_t *section, const struct snapshot_look *look)
{
	if (!isnan(figure(section, "total", "covered_ns")))
		print_trace(section, look);
	else if (!isnan(figure(section, look->window, "el2_share")))
		print_counter(section, look);
	if (isnan(figure(section, "total", "covered_ns")))
		print_hypercalls(section, look);
	print_vms(section, look);
}

/* Past the last column, so that one line still holds one span. */
static void print_detail(const json_t *span)
{
	json_t *argument;
	size_t i;

	if (reply_text(span, "name", NULL))
		printf("  %s", reply_text(span, "name", NULL));
	if (reply_text(span, "caller", NULL))
		printf(" from %s", reply_text(span, "caller", NULL));
	json_array_foreach(reply_get(span, "arguments"), i, argument)
		printf(" %s=%s", reply_text(argument, "name", "?"),
		       reply_text(argument, "value", "?"));
}

static void print_span(const json_t *span, double wall_offset_ns)
{
	const char *kind = reply_text(span, "kind", "?");
	const char *process = reply_text(span, "process", "-");
	double lost = reply_number(span, "values.lost_events");
	size_t width;

	printf("%-14s", format_time(reply_number(span, "start_ns"), wall_offset_ns).text);
	if (strcmp(kind, "second") == 0) {
		printf("  %s%s stays in this second, %s in all, longest %s%s\n", style(STYLE_DIM),
		       format_count(reply_number(span, "values.stays")).text,
		       format_duration(reply_number(span, "values.hyp_ns")).text,
		       format_duration(reply_number(span, "values.max_stay_ns")).text,
		       style(STYLE_PLAIN));
		return;
	}
	printf("%5s %8s  %-10s ", format_id(reply_number(span, "cpu")).text,
	       format_duration(reply_number(span, "duration_ns")).text, kind);
	if (!isnan(lost)) {
		printf("%s%s events lost%s\n", style(STYLE_WARNING), format_count(lost).text,
		       style(STYLE_PLAIN));
		return;
	}
	print_cell(reply_text(span, "label", "-"), -16);
	printf("%8s  ", format_id(reply_number(span, "pid")).text);
	fit_columns(process, VM_COLUMNS, &width);
	print_cell(process, -(int)width);
	print_detail(span);
	putchar('\n');
}

const struct domain hyp_domain = {
	.name = "hyp",
	.option = "hyp",
	.title = "Hypervisor",
	.default_min_ns = 1000000,
	.print_snapshot = print_snapshot,
	.stream_titles = "TIME            CPU   LENGTH  WHAT       REASON            THREAD  VM",
	.print_span = print_span,
};
