#include "sorter.h"

#include <stdlib.h>
#include <string.h>

/* No source lags by this much while the daemon keeps up. */
#define LAG_NS 2000000000ULL

struct sorted_line {
	uint64_t time_ns;
	uint64_t order;
	char *text;
};

void sorter_cleanup(struct sorter *sorter)
{
	for (size_t i = 0; i < sorter->count; i++)
		free(sorter->lines[i].text);
	free(sorter->lines);
}

static void add_line(struct sorter *sorter, uint64_t time_ns, const char *text)
{
	char *copy = strdup(text);

	if (sorter->count == sorter->capacity) {
		sorter->capacity = sorter->capacity * 2 + 1024;
		sorter->lines =
			reallocarray(sorter->lines, sorter->capacity, sizeof(*sorter->lines));
	}
	if (!sorter->lines || !copy)
		exit(fail("out of memory; record for a shorter time"));
	sorter->lines[sorter->count++] = (struct sorted_line){ time_ns, sorter->added++, copy };
	if (time_ns > sorter->latest_ns)
		sorter->latest_ns = time_ns;
}

void sorter_add(struct sorter *sorter, char *text)
{
	for (char *line; (line = strsep(&text, "\n"));) {
		uint64_t time_ns = strtoull(line, &line, 10);

		if (*line == ' ')
			add_line(sorter, time_ns, line + 1);
	}
}

static int by_time(const void *left, const void *right)
{
	const struct sorted_line *a = left, *b = right;

	if (a->time_ns != b->time_ns)
		return a->time_ns < b->time_ns ? -1 : 1;
	return (a->order > b->order) - (a->order < b->order);
}

void sorter_flush(struct sorter *sorter, struct saving *saving, uint64_t end_ns, bool last)
{
	size_t done = 0;

	if (!sorter->count || (!last && sorter->latest_ns < sorter->flushed_ns + 2 * LAG_NS))
		return;
	sorter->flushed_ns =
		last || sorter->latest_ns - LAG_NS > end_ns ? end_ns : sorter->latest_ns - LAG_NS;
	qsort(sorter->lines, sorter->count, sizeof(*sorter->lines), by_time);
	for (; done < sorter->count && sorter->lines[done].time_ns <= sorter->flushed_ns; done++) {
		saving_write(saving, sorter->lines[done].text, strlen(sorter->lines[done].text));
		saving_write(saving, "\n", 1);
		free(sorter->lines[done].text);
	}
	sorter->written += done;
	sorter->count -= done;
	memmove(sorter->lines, sorter->lines + done, sorter->count * sizeof(*sorter->lines));
}
