#include "etm/report.h"

#include <string.h>

#include "common/text.h"

/* The heaviest items that were offered, heaviest first. */
struct heaviest {
	size_t count;
	uint64_t weights[REPORT_DETAIL_ROWS];
	const void *items[REPORT_DETAIL_ROWS];
};

static void offer(struct heaviest *top, const void *item, uint64_t weight)
{
	size_t at = MIN(top->count, REPORT_DETAIL_ROWS - 1);

	if (weight <= top->weights[REPORT_DETAIL_ROWS - 1])
		return;
	top->count = at + 1;
	for (; at && top->weights[at - 1] < weight; at--) {
		top->weights[at] = top->weights[at - 1];
		top->items[at] = top->items[at - 1];
	}
	top->weights[at] = weight;
	top->items[at] = item;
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
	row->instructions = binary->counts_bytes ? UNKNOWN : binary->instructions;
	row->joined_windows = binary->joined_windows;
	row->share = ratio(binary->instructions, whole);
}

void etm_report_function(struct function_row *row, const char *name,
			 const struct store_binary *binary, uint64_t weight, uint64_t whole)
{
	TEXT_SET(row->function, name);
	TEXT_SET(row->binary, path_of(binary));
	row->instructions = binary && binary->counts_bytes ? UNKNOWN : weight;
	row->share = ratio(weight, whole);
}

static void rank_binaries(struct etm_ranking *ranking, const struct profile_store *store,
			  uint64_t whole)
{
	struct heaviest top = { 0 };
	const struct store_binary *binary;

	TABLE_FOR_EACH(store->binaries, binary)
		offer(&top, binary, binary->instructions);
	for (size_t i = 0; i < top.count; i++)
		etm_report_binary(&ranking->binary_rows[i], top.items[i], whole);
	ranking->binary_count = top.count;
}

static void rank_functions(struct etm_ranking *ranking, const struct profile_store *store,
			   uint64_t whole)
{
	const struct store_function *function;
	struct heaviest top = { 0 };

	TABLE_FOR_EACH(store->functions, function)
		offer(&top, function, function->instructions);
	for (size_t i = 0; i < top.count; i++) {
		function = top.items[i];
		etm_report_function(&ranking->function_rows[i], function->name,
				    binary_numbered(store, function->binary),
				    function->instructions, whole);
	}
	ranking->function_count = top.count;
}

static void name_branches(struct etm_ranking *ranking, const struct profile_store *store,
			  const struct heaviest *top)
{
	const struct store_function *function;

	TABLE_FOR_EACH(store->functions, function) {
		for (size_t i = 0; i < top->count; i++) {
			const struct edge_key *key = top->items[i];

			if (key->binary == function->binary &&
			    key->from - function->start < function->size)
				TEXT_SET(ranking->branch_rows[i].function, function->name);
		}
	}
}

static void rank_branches(struct etm_ranking *ranking, const struct profile_store *store)
{
	struct heaviest top = { 0 };
	const struct store_edge *edge;

	TABLE_FOR_EACH(store->edges, edge)
		if (edge->key.kind == EDGE_BRANCH && edge->key.from != OUTSIDE)
			offer(&top, edge, edge->count);
	for (size_t i = 0; i < top.count; i++) {
		struct branch_row *row = &ranking->branch_rows[i];
		const struct store_binary *binary;

		edge = top.items[i];
		binary = binary_numbered(store, edge->key.binary);
		*row = (struct branch_row){ .from = address_in(binary, edge->key.from),
					    .to = address_in(binary, edge->key.to),
					    .count = edge->count };
		TEXT_SET(row->binary, path_of(binary));
	}
	name_branches(ranking, store, &top);
	ranking->branch_count = top.count;
}

void etm_rank(struct etm_ranking *ranking, const struct profile_store *store)
{
	ranking->version = store->version;
	ranking->instructions = store_instructions(store);
	rank_binaries(ranking, store, ranking->instructions);
	rank_functions(ranking, store, ranking->instructions);
	rank_branches(ranking, store);
}

bool etm_ranking_is_due(const struct etm_ranking *ranking, const struct etm_model *model)
{
	uint64_t ranked = ranking->instructions;

	return ranking->version != model->store->version &&
	       (!model->burst.windows || store_instructions(model->store) > ranked + ranked / 8);
}

static size_t rank_missing(struct etm_report *report, const struct etm_model *model)
{
	const struct missing_code *missing;
	struct heaviest top = { 0 };

	TABLE_FOR_EACH(model->missing, missing)
		offer(&top, missing, missing->count);
	for (size_t i = 0; i < top.count; i++)
		report->missing_rows[i] = *(const struct missing_code *)top.items[i];
	return top.count;
}

static void derive(struct etm_figures *figures, uint64_t cpu_time_ns)
{
	const struct etm_counts *counts = &figures->counts;
	uint64_t decoded = counts->windows - counts->empty_windows - counts->dropped_windows;
	bool untimed = counts->trace_bytes && !counts->traced_ns;

	figures->duty_cycle = ratio(untimed ? UNKNOWN : counts->traced_ns, cpu_time_ns);
	figures->joined_share = ratio(counts->joined_windows, decoded);
	figures->instructions_per_window =
		ratio(counts->branch_stacks ? UNKNOWN : counts->instructions, decoded);
	if (counts->branch_stacks && !counts->instructions)
		figures->counts.instructions = UNKNOWN;
}

void etm_report_fill(struct etm_report *report, const struct etm_model *model,
		     const struct report_request *request, struct interval watched)
{
	size_t rows = request->detail ? REPORT_DETAIL_ROWS : REPORT_ROWS;
	const struct etm_ranking *ranking = &report->ranking;
	size_t missing = rank_missing(report, model);
	struct etm_counts counts[WINDOW_COUNT];

	rolling_read(&model->rolling, request->now_ns, counts);
	for (enum window window = 0; window < WINDOW_COUNT; window++) {
		report->windows[window].counts = counts[window];
		derive(&report->windows[window],
		       window_overlap_ns(window, request->now_ns, watched) * model->cpus);
	}
	report->window_length = histogram_quantiles(&model->lengths, 1);
	report->evictions = store_evictions(model->store);
	report->binaries =
		(struct field_list){ ranking->binary_rows, MIN(ranking->binary_count, rows) };
	report->functions =
		(struct field_list){ ranking->function_rows, MIN(ranking->function_count, rows) };
	report->branches =
		(struct field_list){ ranking->branch_rows, MIN(ranking->branch_count, rows) };
	report->missing_code = (struct field_list){ report->missing_rows, MIN(missing, rows) };
}
