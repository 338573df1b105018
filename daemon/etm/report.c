#include "etm/report.h"

#include <string.h>

#include "common/text.h"

/* The heaviest items that were offered, heaviest first. */
struct ranking {
	size_t count;
	uint64_t weights[REPORT_DETAIL_ROWS];
	const void *items[REPORT_DETAIL_ROWS];
};

static void offer(struct ranking *ranking, const void *item, uint64_t weight)
{
	size_t at = MIN(ranking->count, REPORT_DETAIL_ROWS - 1);

	if (weight <= ranking->weights[REPORT_DETAIL_ROWS - 1])
		return;
	ranking->count = at + 1;
	for (; at && ranking->weights[at - 1] < weight; at--) {
		ranking->weights[at] = ranking->weights[at - 1];
		ranking->items[at] = ranking->items[at - 1];
	}
	ranking->weights[at] = weight;
	ranking->items[at] = item;
}

/* NULL if it has been pushed out; its functions and edges may outlast it. */
static const struct store_binary *binary_numbered(const struct profile_store *store,
						  uint32_t number)
{
	const struct store_binary *binary;

	TABLE_FOR_EACH(store->binaries, binary)
		if (binary->number == number)
			return binary;
	return NULL;
}

static const char *path_of(const struct store_binary *binary)
{
	return binary ? binary->path : NULL;
}

static uint64_t address_in(const struct store_binary *binary, uint32_t offset)
{
	return binary && offset != OUTSIDE ? binary->layout.base + offset : UNKNOWN;
}

void etm_report_binary(struct binary_row *row, const struct store_binary *binary, uint64_t whole)
{
	build_id_to_text(&binary->build_id, row->build_id);
	TEXT_SET(row->binary, binary->path);
	row->instructions = binary->instructions;
	row->joined_windows = binary->joined_windows;
	row->share = ratio(binary->instructions, whole);
}

static void rank_binaries(struct etm_report *report, const struct profile_store *store,
			  uint64_t whole)
{
	struct ranking ranking = { 0 };
	const struct store_binary *binary;

	TABLE_FOR_EACH(store->binaries, binary)
		offer(&ranking, binary, binary->instructions);
	for (size_t i = 0; i < ranking.count; i++)
		etm_report_binary(&report->binary_rows[i], ranking.items[i], whole);
	report->binary_count = ranking.count;
}

static void rank_functions(struct etm_report *report, const struct profile_store *store,
			   uint64_t whole)
{
	const struct store_function *function;
	struct ranking ranking = { 0 };

	TABLE_FOR_EACH(store->functions, function)
		offer(&ranking, function, function->instructions);
	for (size_t i = 0; i < ranking.count; i++) {
		struct function_row *row = &report->function_rows[i];

		function = ranking.items[i];
		TEXT_SET(row->function, function->name);
		TEXT_SET(row->binary, path_of(binary_numbered(store, function->binary)));
		row->instructions = function->instructions;
		row->share = ratio(function->instructions, whole);
	}
	report->function_count = ranking.count;
}

static void name_branches(struct etm_report *report, const struct profile_store *store,
			  const struct ranking *ranking)
{
	const struct store_function *function;

	TABLE_FOR_EACH(store->functions, function) {
		for (size_t i = 0; i < ranking->count; i++) {
			const struct edge_key *key = ranking->items[i];

			if (key->binary == function->binary &&
			    key->from - function->start < function->size)
				TEXT_SET(report->branch_rows[i].function, function->name);
		}
	}
}

static void rank_branches(struct etm_report *report, const struct profile_store *store)
{
	struct ranking ranking = { 0 };
	const struct store_edge *edge;

	TABLE_FOR_EACH(store->edges, edge)
		if (edge->key.kind == EDGE_BRANCH && edge->key.from != OUTSIDE)
			offer(&ranking, edge, edge->count);
	for (size_t i = 0; i < ranking.count; i++) {
		struct branch_row *row = &report->branch_rows[i];
		const struct store_binary *binary;

		edge = ranking.items[i];
		binary = binary_numbered(store, edge->key.binary);
		*row = (struct branch_row){ .from = address_in(binary, edge->key.from),
					    .to = address_in(binary, edge->key.to),
					    .count = edge->count };
		TEXT_SET(row->binary, path_of(binary));
	}
	name_branches(report, store, &ranking);
	report->branch_count = ranking.count;
}

void etm_report_rank(struct etm_report *report, const struct etm_model *model)
{
	const struct profile_store *store = model->store;
	uint64_t whole;

	if (report->version == store->version)
		return;
	report->version = store->version;
	report->ranked_instructions = whole = store_instructions(store);
	rank_binaries(report, store, whole);
	rank_functions(report, store, whole);
	rank_branches(report, store);
}

static bool ranking_can_wait(const struct etm_report *report, const struct etm_model *model)
{
	uint64_t ranked = report->ranked_instructions;

	return model->burst.windows && store_instructions(model->store) <= ranked + ranked / 8;
}

static size_t rank_missing(struct etm_report *report, const struct etm_model *model)
{
	const struct missing_code *missing;
	struct ranking ranking = { 0 };

	TABLE_FOR_EACH(model->missing, missing)
		offer(&ranking, missing, missing->count);
	for (size_t i = 0; i < ranking.count; i++)
		report->missing_rows[i] = *(const struct missing_code *)ranking.items[i];
	return ranking.count;
}

static void derive(struct etm_figures *figures, uint64_t cpu_time_ns)
{
	const struct etm_counts *counts = &figures->counts;
	uint64_t decoded = counts->windows - counts->empty_windows - counts->dropped_windows;
	bool untimed = counts->trace_bytes && !counts->traced_ns;

	figures->duty_cycle = ratio(untimed ? UNKNOWN : counts->traced_ns, cpu_time_ns);
	figures->joined_share = ratio(counts->joined_windows, decoded);
	figures->instructions_per_window = ratio(counts->instructions, decoded);
}

void etm_report_fill(struct etm_report *report, const struct etm_model *model,
		     const struct report_request *request, struct interval watched)
{
	size_t rows = request->detail ? REPORT_DETAIL_ROWS : REPORT_ROWS;
	size_t missing = rank_missing(report, model);
	struct etm_counts counts[WINDOW_COUNT];

	rolling_read(&model->rolling, request->now_ns, counts);
	for (enum window window = 0; window < WINDOW_COUNT; window++) {
		report->windows[window].counts = counts[window];
		derive(&report->windows[window],
		       window_overlap_ns(window, request->now_ns, watched) * model->cpus);
	}
	if (!ranking_can_wait(report, model))
		etm_report_rank(report, model);
	report->window_length = histogram_quantiles(&model->lengths, 1);
	report->evictions = store_evictions(model->store);
	report->binaries =
		(struct field_list){ report->binary_rows, MIN(report->binary_count, rows) };
	report->functions =
		(struct field_list){ report->function_rows, MIN(report->function_count, rows) };
	report->branches =
		(struct field_list){ report->branch_rows, MIN(report->branch_count, rows) };
	report->missing_code = (struct field_list){ report->missing_rows, MIN(missing, rows) };
}
