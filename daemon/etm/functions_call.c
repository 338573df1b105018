/* The method ProfileFunctions. */
#include "common/order.h"
#include "common/text.h"
#include "core/memory.h"
#include "etm/methods.h"

#define FUNCTION_LIMIT 4096

struct listing {
	struct field_list functions;

	const struct etm *etm;
	bool lent, closed;
	struct function_row *rows;
};

/* A binary by its number, and what ran in its functions. */
struct numbered {
	uint32_t number;
	const struct store_binary *binary;
	uint64_t named;
};

struct candidate {
	uint64_t weight;
	const struct store_binary *binary;
	const char *name;
};

static const struct field reply_rows[] = {
	FIELD(struct listing, functions, LIST,
	      "The 4,096 hottest since start. One with no name is the rest of its binary.",
	      .table = &etm_function_fields),
};
const struct field_table functions_reply_fields =
	FIELD_TABLE("ProfileFunctionList", struct listing, reply_rows);

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return order(b->weight, a->weight) ?: strcmp(a->name, b->name);
}

static size_t gather(const struct profile_store *store, struct candidate *candidates)
{
	struct table *binaries =
		table_new(store->limits.binaries, sizeof(uint32_t), sizeof(struct numbered));
	const struct store_function *function;
	const struct store_binary *binary;
	struct numbered *entry;
	size_t count = 0;

	TABLE_FOR_EACH(store->binaries, binary)
		((struct numbered *)table_get(binaries, &binary->number, NULL))->binary = binary;
	TABLE_FOR_EACH(store->functions, function) {
		entry = table_find(binaries, &function->binary);
		if (!entry)
			continue;
		entry->named += function->instructions;
		candidates[count++] =
			(struct candidate){ function->instructions, entry->binary, function->name };
	}
	TABLE_FOR_EACH(binaries, entry)
		if (entry->named < entry->binary->instructions)
			candidates[count++] =
				(struct candidate){ entry->binary->instructions - entry->named,
						    entry->binary, "" };
	table_free(binaries);
	return count;
}

static void list(void *owner)
{
	struct listing *listing = owner;
	const struct profile_store *store = listing->etm->model->store;
	CLEANUP(cleanup_free)
	struct candidate *candidates = memory_new(
		table_count(store->functions) + table_count(store->binaries), sizeof(*candidates));
	size_t count = gather(store, candidates);
	uint64_t whole = store_instructions(store);

	qsort(candidates, count, sizeof(*candidates), compare_candidates);
	count = MIN(count, FUNCTION_LIMIT);
	listing->rows = memory_new(count, sizeof(*listing->rows));
	for (size_t i = 0; i < count; i++)
		etm_report_function(&listing->rows[i], candidates[i].name, candidates[i].binary,
				    candidates[i].weight, whole);
	listing->functions = (struct field_list){ listing->rows, count };
}

static void release(struct listing *listing)
{
	if (listing->lent || !listing->closed)
		return;
	free(listing->rows);
	free(listing);
}

static void take_back(void *owner)
{
	((struct listing *)owner)->lent = false;
	release(owner);
}

int functions_next(void *owner, struct call *call)
{
	struct listing *listing = call->state;
	struct etm *self = owner;

	if (!listing->etm && !self->work.pending) {
		listing->etm = self;
		listing->lent = true;
		stores_give(self,
			    (struct store_job){ list, take_back, listing, .borrows_stores = true });
	}
	return listing->etm && !listing->lent ? CALL_DONE : CALL_WAIT;
}

int functions_call(void *self, struct call *call)
{
	call->reply = call->state = memory_new(1, sizeof(struct listing));
	return functions_next(self, call);
}

void functions_close(void *self, struct call *call)
{
	((struct listing *)call->state)->closed = true;
	release(call->state);
}
