/* Space-Saving: an address that has more than one in HYP_ABORT_ROWS of all aborts has a row. */
#include "hyp/aborts.h"

static struct hyp_abort *row_of(struct hyp_aborts *aborts, uint64_t address)
{
	struct hyp_abort *lightest = aborts->rows;

	for (struct hyp_abort *row = aborts->rows; row < aborts->rows + aborts->count; row++) {
		if (row->address == address)
			return row;
		if (row->weight < lightest->weight)
			lightest = row;
	}
	if (aborts->count < HYP_ABORT_ROWS)
		lightest = &aborts->rows[aborts->count++];
	lightest->address = address;
	lightest->aborts = 0;
	return lightest;
}

void hyp_aborts_add(struct hyp_aborts *aborts, uint64_t address, uint64_t esr)
{
	struct hyp_abort *row = row_of(aborts, address);

	row->esr = esr;
	row->aborts++;
	row->weight++;
}

static int by_aborts(const void *left, const void *right)
{
	const struct hyp_abort *a = left, *b = right;

	if (a->aborts != b->aborts)
		return a->aborts < b->aborts ? 1 : -1;
	return (a->address > b->address) - (a->address < b->address);
}

struct field_list hyp_aborts_list(const struct hyp_aborts *aborts, struct hyp_aborts *sorted)
{
	for (size_t i = 0; i < aborts->count; i++)
		sorted->rows[i] = aborts->rows[i];
	qsort(sorted->rows, aborts->count, sizeof(*sorted->rows), by_aborts);
	return (struct field_list){ sorted->rows, MIN(aborts->count, HYP_ABORTS_LISTED) };
}
