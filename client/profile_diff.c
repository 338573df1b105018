/*
 * Windows and samples tell where a program spends its instructions, and not how many it needs:
 * a function's share also grows when another gets faster. So this names no regression.
 */
#include "profile_diff.h"

#include <math.h>
#include <string.h>

#include "render/format.h"
#include "render/output.h"
#include "reply.h"
#include "saved_snapshot.h"

/* Of the whole; below it a change in a share is too often chance. */
#define LEAST_CHANGE 0.005
#define SHOWN_ROWS 15

bool profile_diff_applies(const json_t *before, const json_t *after)
{
	return json_array_size(json_object_get(before, SNAPSHOT_FUNCTIONS)) &&
	       json_array_size(json_object_get(after, SNAPSHOT_FUNCTIONS));
}

static const char *binary_of(const json_t *row)
{
	return basename(reply_text(row, "binary", ""));
}

static json_t *binaries_in(const json_t *rows)
{
	json_t *names = json_object(), *row;
	size_t i;

	json_array_foreach(rows, i, row)
		json_object_set_new(names, binary_of(row), json_true());
	return names;
}

/* Two builds may be files of different names, so a name that one side lacks tells nothing apart. */
static void add_side(json_t *changes, const json_t *rows, const json_t *other_rows,
		     const char *side)
{
	json_auto_t *shared = binaries_in(other_rows);
	json_t *row, *change;
	char key[1024];
	size_t i;

	json_array_foreach(rows, i, row) {
		const char *function = reply_text(row, "function", NULL), *binary = binary_of(row);

		snprintf(key, sizeof(key), "%s/%s", json_object_get(shared, binary) ? binary : "",
			 function ?: "");
		change = json_object_get(changes, key);
		if (!change) {
			change = json_pack("{s:s?, s:s, s:f, s:f}", "function", function, "binary",
					   binary, "before", 0.0, "after", 0.0);
			json_object_set_new(changes, key, change);
		}
		json_object_set_new(
			change, side,
			json_real(reply_number(change, side) + reply_number(row, "share")));
	}
}

static double growth_of(const json_t *change)
{
	return reply_number(change, "after") - reply_number(change, "before");
}

static const char *verdict_of(const json_t *change, double threshold)
{
	double before = reply_number(change, "before"), growth = growth_of(change);

	if (fabs(growth) < LEAST_CHANGE || fabs(growth) < threshold * fmin(before, before + growth))
		return "alike";
	if (before == 0 || reply_number(change, "after") == 0)
		return before == 0 ? "only in B" : "only in A";
	return growth > 0 ? "hotter" : "colder";
}

static int compare_changes(const void *left, const void *right)
{
	const json_t *const *a = left, *const *b = right;
	double one = fabs(growth_of(*a)), other = fabs(growth_of(*b));

	return (one < other) - (one > other) ?:
		       strcmp(reply_text(*a, "function", ""), reply_text(*b, "function", ""));
}

static json_t *ranked(json_t *changes, double threshold)
{
	CLEANUP(cleanup_free) json_t **rows = calloc(json_object_size(changes) + 1, sizeof(void *));
	json_t *list = json_array(), *change;
	const char *key;
	size_t count = 0;

	if (!rows)
		return list;
	json_object_foreach(changes, key, change) {
		json_object_set_new(change, "verdict", json_string(verdict_of(change, threshold)));
		rows[count++] = change;
	}
	qsort(rows, count, sizeof(void *), compare_changes);
	for (size_t i = 0; i < count; i++)
		json_array_append(list, rows[i]);
	return list;
}

static void print_table(const json_t *list, bool all)
{
	struct grid *grid = grid_new("FUNCTION|BINARY|>SHARE A|>B|>POINTS|VERDICT");
	size_t shown = all ? json_array_size(list) : MIN(json_array_size(list), SHOWN_ROWS);
	char points[32];

	print_paragraph("Each function's share of the code that ran. It shows where the work has "
			"moved, and not whether B is slower.");
	putchar('\n');
	for (size_t i = 0; i < shown; i++) {
		const json_t *change = json_array_get(list, i);

		snprintf(points, sizeof(points), "%+.1f", 100 * growth_of(change));
		grid_add(grid, reply_text(change, "function", "(no name)"));
		grid_add(grid, reply_text(change, "binary", NULL));
		grid_add(grid, format_share(reply_number(change, "before")).text);
		grid_add(grid, format_share(reply_number(change, "after")).text);
		grid_add(grid, points);
		grid_add(grid, reply_text(change, "verdict", NULL));
	}
	grid_print(grid);
	if (shown < json_array_size(list))
		printf("%zu more changed less; --all lists them.\n", json_array_size(list) - shown);
}

static bool has_names(const json_t *rows)
{
	json_t *row;
	size_t i;

	json_array_foreach(rows, i, row)
		if (reply_text(row, "function", NULL))
			return true;
	return false;
}

int profile_diff(const struct invocation *invocation, double threshold, const json_t *before,
		 const json_t *after)
{
	const json_t *sides[] = { json_object_get(before, SNAPSHOT_FUNCTIONS),
				  json_object_get(after, SNAPSHOT_FUNCTIONS) };
	json_auto_t *changes = json_object(), *whole = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(sides); i++) {
		if (!has_names(sides[i])) {
			fail("%s has no names of functions; give --symfs the folder that holds its "
			     "binaries or their debug files",
			     invocation->operands[i]);
			return invocation->verb->failure_status;
		}
		add_side(changes, sides[i], sides[!i], i ? "after" : "before");
	}
	whole = json_pack("{s:f, s:o}", "threshold", threshold, "functions",
			  ranked(changes, threshold));
	if (invocation->json)
		print_json(whole);
	else
		print_table(json_object_get(whole, "functions"), option_value(invocation, "all"));
	return EXIT_SUCCESS;
}
