#include <math.h>
#include <stdio.h>
#include <string.h>

#include "compare.h"
#include "profile_diff.h"
#include "render/format.h"
#include "render/output.h"
#include "saved_snapshot.h"

/* To `git bisect run`, 125 is "skip this one" and 128 is "give up". */
#define EXIT_CANNOT_TELL 125
#define EXIT_WRONG_CALL 128
#define NOISE_ROWS 5

static const char *verdict_of(unsigned int found)
{
	static const char *const verdicts[] = {
		[0] = "within noise",
		[FOUND_SLOWER] = "slower",
		[FOUND_MORE_OFTEN] = "more often",
		[FOUND_SLOWER | FOUND_MORE_OFTEN] = "slower, more often",
		[FOUND_FASTER] = "faster",
		[FOUND_LESS_OFTEN] = "less often",
		[FOUND_FASTER | FOUND_LESS_OFTEN] = "faster, less often",
		[FOUND_SLOWER | FOUND_LESS_OFTEN] = "slower, less often",
		[FOUND_FASTER | FOUND_MORE_OFTEN] = "faster, more often",
		[FOUND_LOST_MORE] = "lost more",
		[FOUND_LOST_LESS] = "lost less",
	};

	return verdicts[found];
}

/* What got faster and so ran more often, as in a loop, is no regression. */
static bool is_regression(const struct change *change)
{
	return change->found & (FOUND_SLOWER | FOUND_LOST_MORE) ||
	       (change->found & FOUND_MORE_OFTEN && !(change->found & FOUND_FASTER));
}

static const struct change *first_regression(const struct comparison *comparison)
{
	for (size_t i = 0; i < comparison->count; i++)
		if (is_regression(&comparison->changes[i]))
			return &comparison->changes[i];
	return NULL;
}

static json_t *real_or_null(double number)
{
	return isfinite(number) ? json_real(number) : json_null();
}

static json_t *sample_json(const struct sample *sample)
{
	return json_pack("{s:I, s:o, s:o, s:o, s:o}", "count", (json_int_t)sample->count, "rate",
			 real_or_null(sample_rate(sample)), "mean_ns",
			 real_or_null(round(sample_mean_ns(sample))), "p50_ns",
			 real_or_null(sample->p50_ns), "lost_share",
			 real_or_null(sample->time_ns / sample->wall_ns));
}

static json_t *change_json(const struct change *change)
{
	return json_pack("{s:s, s:o?, s:s, s:b, s:o, s:o, s:o, s:o, s:o}", "kind", change->kind,
			 "name", json_string(change->name), "verdict", verdict_of(change->found),
			 "regression", is_regression(change), "added_ns",
			 real_or_null(round(change_added_ns(change))), "more_often_ns",
			 real_or_null(round(change->more_often_ns)), "slower_ns",
			 real_or_null(round(change->slower_ns)), "before",
			 sample_json(&change->before), "after", sample_json(&change->after));
}

static void print_as_json(const struct comparison *comparison)
{
	json_t *changes = json_array();
	json_auto_t *whole = json_pack(
		"{s:b, s:s, s:f, s:b, s:s?, s:o}", "regression",
		first_regression(comparison) != NULL, "per", comparison->per_run ? "run" : "second",
		"threshold", comparison->threshold, "lossy", comparison->lossy, "not_compared",
		comparison->one_sided[0] ? comparison->one_sided : NULL, "changes", changes);

	for (size_t i = 0; i < comparison->count; i++)
		json_array_append_new(changes, change_json(&comparison->changes[i]));
	print_json(whole);
}

static void add_row(struct grid *grid, const struct change *change)
{
	double added_ns = change_added_ns(change);
	const struct sample *sides[] = { &change->before, &change->after };
	bool is_loss = sides[0]->wall_ns || sides[1]->wall_ns;
	char cell[200];

	snprintf(cell, sizeof(cell), "%s %s", change->kind, change->name);
	grid_add(grid, cell);
	snprintf(cell, sizeof(cell), "%c%s", added_ns < 0 ? '-' : '+',
		 format_duration(fabs(added_ns)).text);
	grid_add(grid, cell);
	for (size_t i = 0; i < 2; i++)
		grid_add(grid, is_loss ? NULL : format_rate(sample_rate(sides[i])).text);
	for (size_t i = 0; i < 2; i++)
		grid_add(grid, is_loss ? format_share(sides[i]->time_ns / sides[i]->wall_ns).text :
					 format_duration(sample_mean_ns(sides[i])).text);
	grid_add(grid, verdict_of(change->found));
}

static void print_table(const struct comparison *comparison, bool all)
{
	struct grid *grid =
		grid_new(comparison->per_run ? "WHAT|>ADDED|>COUNT A|>B|>MEAN A|>B|VERDICT" :
					       "WHAT|>ADDED/S|>PER S A|>B|>MEAN A|>B|VERDICT");
	size_t noise = 0;

	for (size_t i = 0; i < comparison->count; i++)
		if (comparison->changes[i].found || ++noise <= NOISE_ROWS || all)
			add_row(grid, &comparison->changes[i]);
	grid_print(grid);
	if (noise > NOISE_ROWS && !all)
		printf("%zu more within noise; --all lists them.\n", noise - NOISE_ROWS);
}

static void print_for_people(const struct comparison *comparison, bool all)
{
	const struct change *worst = first_regression(comparison);

	if (worst)
		print_paragraph("Regression: %s %s (%s).", worst->kind, worst->name,
				verdict_of(worst->found));
	else
		print_paragraph("No regression: nothing is %s slower or more often, beyond noise.",
				format_share(comparison->threshold).text);
	putchar('\n');
	print_table(comparison, all);
	if (comparison->one_sided[0])
		print_paragraph("Not compared, as only one side measured them: %s.",
				comparison->one_sided);
	if (comparison->lossy)
		print_paragraph(
			"One side is incomplete, so its rates may be off; see its snapshot.");
}

static bool read_options(const struct invocation *invocation, struct comparison *comparison)
{
	const char *threshold = option_value(invocation, "threshold") ?: "20";
	const char *per = option_value(invocation, "per") ?: "second";
	char *end;

	comparison->threshold = strtod(threshold, &end) / 100;
	comparison->per_run = !strcmp(per, "run");
	if (invocation->operand_count != 2)
		fail_usage(invocation,
			   "name two snapshots or captures: the good one, then the one in doubt");
	else if (end == threshold || (*end && strcmp(end, "%") != 0) ||
		 !(comparison->threshold >= 0 && comparison->threshold <= 1000))
		fail_usage(invocation, "--threshold takes a percentage, such as 20%%, not \"%s\"",
			   threshold);
	else if (!comparison->per_run && strcmp(per, "second") != 0)
		fail_usage(invocation, "--per takes second or run, not \"%s\"", per);
	else
		return true;
	return false;
}

static int run(const struct invocation *invocation)
{
	CLEANUP(comparison_cleanup) struct comparison comparison = {};
	json_auto_t *before = NULL;
	json_auto_t *after = NULL;

	if (!read_options(invocation, &comparison))
		return EXIT_WRONG_CALL;
	if (!(before = saved_snapshot_load(&invocation->target, invocation->operands[0])) ||
	    !(after = saved_snapshot_load(&invocation->target, invocation->operands[1])))
		return EXIT_CANNOT_TELL;
	if (profile_diff_applies(before, after))
		return profile_diff(invocation, comparison.threshold, before, after);
	compare(&comparison, before, after);
	if (!comparison.count) {
		fail("the two have no stays, exits, jobs or late frames that both measured; record "
		     "the same workload twice");
		return EXIT_CANNOT_TELL;
	}
	if (comparison.by_number)
		fail("warning: hypercalls are matched by number, and numbers move between kernels; "
		     "save each with `--file F --btf VMLINUX snapshot --json`, and compare those");
	if (invocation->json)
		print_as_json(&comparison);
	else
		print_for_people(&comparison, option_value(invocation, "all"));
	return first_regression(&comparison) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static const struct option_spec options[] = {
	{ "threshold", "PERCENT", "The least change that counts; 20% unless told." },
	{ "per", "second|run",
	  "Compare rates (the default), or the counts of two runs of a fixed job." },
	{ "all", NULL, "List every row that is within noise, too." },
	{ 0 },
};

const struct verb diff_verb = {
	.name = "diff",
	.usage = "A B",
	.summary = "Tell whether B is worse than A, and where",
	.description =
		"A and B are captures, or snapshots saved as JSON. Reasons of stays and "
		"exits, VMs and the time that they lost or waited for a disk, rings and missed "
		"vblanks are ranked by the time that B adds. "
		"Each is called slower, more often, or within noise.\n"
		"Two profiles are compared by each function's share, which is never called a "
		"regression.\n"
		"The exit status suits git bisect run: 0 for no regression, 1 for one, 125 "
		"if the two cannot be compared, and 128 for a wrong call.",
	.options = options,
	.operand_limit = 2,
	.usage_status = EXIT_WRONG_CALL,
	.failure_status = EXIT_CANNOT_TELL,
	.names_captures = true,
	.run = run,
};
