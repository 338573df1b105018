#include "render/vms.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "render/format.h"
#include "render/hint.h"
#include "render/output.h"
#include "reply.h"

/* Without --detail. */
#define VM_ROWS 12
#define EXIT_ROWS 8
#define VICTIM_LINES 3

/* A VM, or one reason of its exits, with its figures in the window. */
struct row {
	const json_t *vm;
	const char *reason;
	const json_t *figures;
	double weight;
};

struct rows {
	struct row *items;
	size_t count;
};

static void add_row(struct rows *rows, struct row row)
{
	struct row *items = reallocarray(rows->items, rows->count + 1, sizeof(row));

	if (!items)
		return;
	rows->items = items;
	items[rows->count++] = row;
}

static int by_weight(const void *left, const void *right)
{
	double a = ((const struct row *)left)->weight, b = ((const struct row *)right)->weight;

	return (a < b) - (a > b);
}

static double known(const json_t *figures, const char *key)
{
	return isnan(reply_number(figures, key)) ? 0 : reply_number(figures, key);
}

static const char *name_of(const json_t *item)
{
	return reply_text(item, "name", reply_text(item, "vm", "?"));
}

static double weight_of(const json_t *figures)
{
	if (!isnan(reply_number(figures, "lost_ns")))
		return reply_number(figures, "lost_ns");
	return known(figures, "wall_ns") - known(figures, "halted_ns");
}

static bool was_mostly_blocked(const json_t *figures)
{
	return known(figures, "blocked_share") > known(figures, "wait_share");
}

const char *vm_lost_to(const json_t *figures)
{
	return reply_text(figures, was_mostly_blocked(figures) ? "blocked_cause" : "wait_cause",
			  "");
}

/* Those that lost most first, or else the busiest; those with no time in the window are left out.
 */
static struct rows list_guests(const json_t *list, const char *window)
{
	struct rows rows = { 0 };
	json_t *item;
	size_t i;

	json_array_foreach(list, i, item) {
		const json_t *figures = reply_get(item, window);

		if (known(figures, "wall_ns") > 0 ||
		    (known(figures, "guest_exits") > 0 && !isnan(reply_number(figures, "wall_ns"))))
			add_row(&rows, (struct row){ item, NULL, figures, weight_of(figures) });
	}
	if (rows.count)
		qsort(rows.items, rows.count, sizeof(struct row), by_weight);
	return rows;
}

static struct rows list_exits(const struct rows *vms, const char *window)
{
	struct rows rows = { 0 };
	json_t *item;
	size_t i;

	for (const struct row *vm = vms->items; vm < vms->items + vms->count; vm++)
		json_array_foreach(reply_get(vm->vm, "exits"), i, item) {
			const json_t *figures = reply_get(item, window);

			if (known(figures, "count") > 0)
				add_row(&rows,
					(struct row){ vm->vm, reply_text(item, "reason", "?"),
						      figures, known(figures, "time_ns") });
		}
	if (rows.count)
		qsort(rows.items, rows.count, sizeof(struct row), by_weight);
	return rows;
}

static void add_states(struct grid *grid, const struct row *row, const char *second_column)
{
	static const char *const states[] = { "guest_ns",  "kernel_ns", "vmm_ns",    "poll_ns",
					      "halted_ns", "wait_ns",	"blocked_ns" };
	char name[96];

	snprintf(name, sizeof(name), "%s%s", json_is_true(reply_get(row->vm, "ended")) ? "*" : "",
		 name_of(row->vm));
	grid_add(grid, name);
	grid_add(grid, format_id(reply_number(row->vm, second_column)).text);
	grid_add(grid, format_duration(reply_number(row->figures, "wall_ns")).text);
	for (size_t i = 0; i < sizeof(states) / sizeof(states[0]); i++)
		grid_add(grid, format_share(reply_number(row->figures, states[i]) /
					    reply_number(row->figures, "wall_ns"))
				       .text);
}

static void add_vm(struct grid *grid, const struct row *row)
{
	add_states(grid, row, "vcpus");
}

static void add_vcpu(struct grid *grid, const struct row *row)
{
	add_states(grid, row, "tid");
}

static void add_exit(struct grid *grid, const struct row *row)
{
	static const char *const lengths[] = { "time_ns", "p50_ns", "p99_ns", "max_ns" };

	grid_add(grid, name_of(row->vm));
	grid_add(grid, row->reason);
	grid_add(grid, format_count(reply_number(row->figures, "count")).text);
	grid_add(grid, format_rate(reply_number(row->figures, "per_second")).text);
	for (size_t i = 0; i < sizeof(lengths) / sizeof(lengths[0]); i++)
		grid_add(grid, format_duration(reply_number(row->figures, lengths[i])).text);
}

static void print_rows(const struct rows *rows, size_t limit, const char *titles,
		       void (*add)(struct grid *, const struct row *))
{
	struct grid *grid = grid_new(titles);

	for (size_t i = 0; i < rows->count && i < limit; i++)
		add(grid, &rows->items[i]);
	if (rows->count)
		putchar('\n');
	grid_print(grid);
	if (rows->count > limit)
		printf("... and %zu with less; --detail lists them\n", rows->count - limit);
}

/* Returns the worst, if any lost much. */
static const char *print_victims(const struct rows *vms)
{
	const char *worst = NULL;
	size_t lines = 0;

	for (const struct row *vm = vms->items; vm < vms->items + vms->count; vm++) {
		if (known(vm->figures, "lost_share") < NOTABLE_LOSS || lines++ >= VICTIM_LINES)
			continue;
		worst = worst ?: name_of(vm->vm);
		print_paragraph(
			"%s%s lost %s of its time, mostly %s%s.", name_of(vm->vm),
			json_is_true(reply_get(vm->vm, "ended")) ? ", which has ended," : "",
			format_share(known(vm->figures, "lost_share")).text,
			was_mostly_blocked(vm->figures) ? "" : "waiting ", vm_lost_to(vm->figures));
	}
	if (lines > VICTIM_LINES)
		print_paragraph("%zu more lost over %s.", lines - VICTIM_LINES,
				format_share(NOTABLE_LOSS).text);
	return worst;
}

/* Their time is in the column of halts, where it would pass for an idle guest's. */
static const char *print_disk_waits(const struct rows *vms, const char *window)
{
	const char *first = NULL;
	size_t lines = 0;

	for (const struct row *vm = vms->items; vm < vms->items + vms->count; vm++) {
		double share =
			known(reply_get(reply_get(vm->vm, "whole"), window), "disk_wait_share");

		if (share < NOTABLE_LOSS || lines++ >= VICTIM_LINES)
			continue;
		first = first ?: name_of(vm->vm);
		print_paragraph(
			"%s was halted for %s of its time while its VMM waited for disk I/O.",
			name_of(vm->vm), format_share(share).text);
	}
	if (lines > VICTIM_LINES)
		print_paragraph("%zu more waited for a disk.", lines - VICTIM_LINES);
	return first;
}

static void print_standing(const json_t *vms)
{
	json_t *vm;
	size_t i, lines = 0;

	json_array_foreach(vms, i, vm) {
		const char *state = reply_text(vm, "state", "running");

		if (!strcmp(state, "running") || !strcmp(state, "ended") || lines++ >= VM_ROWS)
			continue;
		if (strcmp(state, "dormant") != 0)
			print_paragraph("%s is %s.", name_of(vm), state);
		else
			print_paragraph("%s has not run since the daemon started.", name_of(vm));
	}
}

static void print_verdict(const struct rows *vms, const struct rows *exits, const json_t *all)
{
	if (!vms->count) {
		print_paragraph(known(all, "wall_ns") > 0 ?
					"No VM ran lately; --detail lists those that ended." :
					"No VM ran in this time.");
		return;
	}
	if (exits->count)
		print_paragraph("Guests made %s exits. The costliest were %s of %s: %s in all.",
				format_count(reply_number(all, "guest_exits")).text,
				exits->items->reason, name_of(exits->items->vm),
				format_duration(exits->items->weight).text);
	else
		print_paragraph("No guest made an exit.");
}

static void print_doubts(const json_t *kvm, const struct rows *vms, const char *window)
{
	double untracked = known(kvm, "untracked_exits");
	bool ended = false;

	for (size_t i = 0; i < vms->count; i++)
		ended |= json_is_true(reply_get(vms->items[i].vm, "ended"));
	putchar('\n');
	print_paragraph("This is the host's view, not time at EL2: guest time includes the world "
			"switch.%s%s Gaps: %s. Unpaired: %s.",
			isnan(reply_number(vms->items->figures, "wait_ns")) ?
				" Time under \"-\" was not traced, and lies in the other columns." :
				"",
			ended ? " * marks a VM that has ended." : "",
			format_count(reply_number(kvm, "gaps")).text,
			format_count(reply_number(reply_get(kvm, window), "unpaired")).text);
	if (untracked > 0)
		print_paragraph("%s exits are in no figure, as there were too many vCPUs: raise "
				"`vcpu_limit` in the section [hyp].",
				format_count(untracked).text);
}

#define STATES "|>TIME|>GUEST|>KERNEL|>VMM|>POLL|>HALT|>WAIT|>BLOCK"

void print_vms(const json_t *section, const struct snapshot_look *look)
{
	const json_t *kvm = reply_get(section, "kvm");
	struct rows vms, vcpus, exits;
	const char *victim, *waiter;

	if (!json_is_object(kvm))
		return;
	vms = list_guests(reply_get(section, "vms"), look->window);
	vcpus = list_guests(look->detail ? reply_get(section, "vcpus") : NULL, look->window);
	exits = list_exits(&vms, look->window);

	putchar('\n');
	victim = print_victims(&vms);
	waiter = print_disk_waits(&vms, look->window);
	print_standing(reply_get(section, "vms"));
	print_verdict(&vms, &exits, reply_get(kvm, look->window));
	print_rows(&vms, look->detail ? SIZE_MAX : VM_ROWS, "VM|>VCPUS" STATES, add_vm);
	print_rows(&vcpus, SIZE_MAX, "VM|>THREAD" STATES, add_vcpu);
	print_rows(&exits, look->detail ? SIZE_MAX : EXIT_ROWS,
		   "VM|EXIT|>COUNT|>PER S|>TIME|>P50|>P99|>MAX", add_exit);
	if (vms.count)
		print_doubts(kvm, &vms, look->window);
	if (victim || waiter)
		PRINT_HINT(look->target, "why", "--vm", victim ?: waiter);
	free(vms.items);
	free(vcpus.items);
	free(exits.items);
}
