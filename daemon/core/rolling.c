#include "core/rolling.h"

#include <string.h>

/* The extra row holds all that has left the ring. */
#define RETIRED WINDOW_SLOTS

static uint64_t *row_of(const struct rolling *rolling, size_t slot)
{
	return rolling->rows + slot * rolling->columns;
}

void rolling_init(struct rolling *rolling, void *rows, size_t row_bytes, unsigned int maxima)
{
	*rolling = (struct rolling){
		.columns = row_bytes / sizeof(uint64_t),
		.maxima = maxima,
		.open_row = rows,
		.rows = rows,
	};
}

inline void rolling_merge_row(const struct rolling *rolling, void *into, const void *from)
{
	const size_t columns = rolling->columns, sums = columns - rolling->maxima;
	const uint64_t *source = from;
	uint64_t *target = into;
	size_t column = 0;

	/* A report of many VMs spends most of its time here, and -O2 makes no vectors of a loop. */
	for (; column + 2 <= sums; column += 2) {
		uint64_t __attribute__((vector_size(16))) sum, more;

		memcpy(&sum, target + column, sizeof(sum));
		memcpy(&more, source + column, sizeof(more));
		sum += more;
		memcpy(target + column, &sum, sizeof(sum));
	}
	for (; column < sums; column++)
		target[column] += source[column];
	for (; column < columns; column++)
		target[column] = MAX(target[column], source[column]);
}

static uint64_t *row_of_second(struct rolling *rolling, uint64_t second)
{
	size_t slot = second % WINDOW_SLOTS;
	uint64_t *row = row_of(rolling, slot);

	if (second == rolling->seconds[slot])
		return row;
	if (second < rolling->seconds[slot])
		return row_of(rolling, RETIRED);

	rolling_merge_row(rolling, row_of(rolling, RETIRED), row);
	memset(row, 0, rolling->columns * sizeof(*row));
	rolling->seconds[slot] = second;
	return row;
}

void *rolling_open(struct rolling *rolling, uint64_t time_ns)
{
	rolling->open_ns = time_ns - time_ns % NS_PER_S;
	return rolling->open_row = row_of_second(rolling, time_ns / NS_PER_S);
}

const void *rolling_find(const struct rolling *rolling, uint64_t second)
{
	size_t slot = second % WINDOW_SLOTS;

	return rolling->seconds[slot] == second ? row_of(rolling, slot) : NULL;
}

/* Adds @count @amounts from @column on. Each is given out whole, whatever the rounding. */
static void spread(struct rolling *rolling, size_t column, const uint64_t *amounts, size_t count,
		   struct interval span)
{
	const uint64_t length_ns = span.to_ns - span.from_ns;
	const uint64_t ring_from_ns = span.to_ns - MIN(span.to_ns, WINDOW_SLOTS * NS_PER_S);
	uint64_t done_ns = 0;

	do {
		uint64_t at_ns = MAX(span.from_ns + done_ns, ring_from_ns);
		uint64_t next_ns =
			MIN(span.to_ns, at_ns - at_ns % NS_PER_S + NS_PER_S) - span.from_ns;
		uint64_t *row = (uint64_t *)rolling_at(rolling, span.from_ns + done_ns) + column;

		for (size_t i = 0; i < count; i++) {
			unsigned __int128 amount = amounts[i];

			/* Most are 0, and these divisions are calls. */
			row[i] +=
				!amount || next_ns - done_ns == length_ns ?
					amount :
					amount * next_ns / length_ns - amount * done_ns / length_ns;
		}
		done_ns = next_ns;
	} while (done_ns < length_ns);
}

void rolling_split_span(struct rolling *rolling, size_t offset, struct interval span)
{
	if (span.to_ns > span.from_ns)
		spread(rolling, offset / sizeof(uint64_t), &(uint64_t){ span.to_ns - span.from_ns },
		       1, span);
}

void rolling_spread(struct rolling *rolling, const void *row, struct interval span)
{
	const uint32_t sums = rolling->columns - rolling->maxima;
	const uint64_t *values = row;
	uint64_t *middle;

	spread(rolling, 0, values, sums, span);
	middle = rolling_at(rolling, interval_middle(span));
	for (uint32_t i = sums; i < rolling->columns; i++)
		middle[i] = MAX(middle[i], values[i]);
}

void rolling_read_within(const struct rolling *rolling, uint64_t now_ns, enum window widest,
			 void *rows)
{
	uint64_t *out[WINDOW_COUNT];

	memset(rows, 0, sizeof(uint64_t) * WINDOW_COUNT * rolling->columns);
	for (size_t window = 0; window < WINDOW_COUNT; window++)
		out[window] = (uint64_t *)rows + window * rolling->columns;

	for (size_t slot = 0; slot < WINDOW_SLOTS; slot++) {
		uint64_t second = rolling->seconds[slot];
		enum window window = window_of_second(second, now_ns);

		if (second % WINDOW_SLOTS == slot &&
		    (widest == WINDOW_TOTAL || (window != WINDOW_TOTAL && window <= widest)))
			rolling_merge_row(rolling, out[window], row_of(rolling, slot));
	}
	rolling_merge_row(rolling, out[WINDOW_10S], out[WINDOW_1S]);
	rolling_merge_row(rolling, out[WINDOW_60S], out[WINDOW_10S]);
	rolling_merge_row(rolling, out[WINDOW_TOTAL], out[WINDOW_60S]);
	rolling_merge_row(rolling, out[WINDOW_TOTAL], row_of(rolling, RETIRED));
}

void rolling_read(const struct rolling *rolling, uint64_t now_ns, void *rows)
{
	rolling_read_within(rolling, now_ns, WINDOW_TOTAL, rows);
}
