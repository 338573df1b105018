#include "programs/decoder/run.h"

#include "common/text.h"

/* Age 0 is the newest. */
static const struct branch *branch_at(const struct run *run, size_t age)
{
	return &run->branches[(run->count - 1 - age) % BRANCH_STACK_LIMIT];
}

static size_t kept_of(const struct run *run)
{
	return MIN(run->count, BRANCH_STACK_LIMIT);
}

static const struct pause *only_fit(const struct run *run, const struct pause *pauses, size_t count)
{
	const struct pause *fit = NULL;

	for (const struct pause *pause = pauses; pause < pauses + count; pause++) {
		if (!pause->depth || pause->frames[0] != run->end ||
		    (run->tid != NO_THREAD && pause->tid != run->tid))
			continue;
		if (fit && (fit->depth != pause->depth ||
			    memcmp(fit->frames, pause->frames, fit->depth * sizeof(uint64_t)) != 0))
			return NULL;
		fit = pause;
	}
	return fit;
}

/* The return addresses of calls that have not returned, innermost first. */
static size_t open_calls(const struct run *run, uint64_t returns[CALLCHAIN_LIMIT])
{
	size_t count = 0, returned = 0;

	for (size_t age = 0; age < kept_of(run) && count < CALLCHAIN_LIMIT; age++) {
		const struct branch *branch = branch_at(run, age);

		if (branch->kind == BRANCH_RETURN)
			returned++;
		else if (branch->kind == BRANCH_CALL && returned)
			returned--;
		else if (branch->kind == BRANCH_CALL)
			returns[count++] = branch->from + branch->size;
	}
	return count;
}

/* A callchain may end early, at its limit or at code without frame pointers. */
static bool callers_are(const struct pause *pause, const uint64_t *returns, size_t count)
{
	return memcmp(pause->frames + 1, returns,
		      MIN(count, pause->depth - 1) * sizeof(*returns)) == 0;
}

/*
 * A function that has not set up its frame hides its caller from the kernel's
 * unwinder. If the trace saw that call and the rest agrees, the frame is put back.
 */
static bool agree(const struct run *run, struct pause *pause)
{
	uint64_t returns[CALLCHAIN_LIMIT];
	size_t count = open_calls(run, returns);

	if (!count || (pause->depth > 1 && callers_are(pause, returns, count)))
		return true;
	if (!callers_are(pause, returns + 1, count - 1))
		return false;
	pause->depth = MIN(pause->depth + 1, CALLCHAIN_LIMIT);
	memmove(pause->frames + 2, pause->frames + 1, (pause->depth - 2) * sizeof(uint64_t));
	pause->frames[1] = returns[0];
	return true;
}

static uint32_t offset_in(struct regions *regions, uint32_t tid, uint32_t image, uint64_t address)
{
	struct region region = regions_find(regions, tid, address);

	return region.bytes && region.image == image ? region_offset(&region, address) : OUTSIDE;
}

static void fold(struct regions *regions, const struct pause *pause, struct stack *stack)
{
	static char texts[CALLCHAIN_LIMIT][FUNCTION_NAME_BYTES];
	const char *names[CALLCHAIN_LIMIT];

	for (size_t i = 0; i < pause->depth; i++) {
		/* A return address may already lie in the next function. */
		uint64_t address = pause->frames[i] - (i > 0);
		struct region region = regions_find(regions, pause->tid, address);
		const struct symbol *symbol =
			region.bytes ? regions_symbol(regions, region.image,
						      region_offset(&region, address)) :
				       NULL;

		if (symbol)
			text_copy(texts[i], sizeof(texts[i]), symbol->name, symbol->name_length);
		names[i] = symbol ? texts[i] : NULL;
	}
	stack_fold(stack, names);
}

bool run_join(const struct run *run, const struct pause *pauses, size_t pause_count,
	      struct regions *regions, struct stack *stack)
{
	const struct pause *fit =
		run->count && run->end ? only_fit(run, pauses, pause_count) : NULL;
	uint32_t *word = stack->words;
	struct region leaf;
	struct pause pause;

	if (!fit)
		return false;
	pause = *fit;
	leaf = regions_find(regions, pause.tid, run->end);
	if (!leaf.bytes || !agree(run, &pause))
		return false;

	*stack = (struct stack){ leaf.image, pause.depth, kept_of(run) };
	for (size_t i = 0; i < pause.depth; i++)
		*word++ = offset_in(regions, pause.tid, leaf.image, pause.frames[i]);
	for (size_t age = 0; age < kept_of(run); age++) {
		*word++ = offset_in(regions, pause.tid, leaf.image, branch_at(run, age)->from);
		*word++ = offset_in(regions, pause.tid, leaf.image, branch_at(run, age)->to);
	}
	fold(regions, &pause, stack);
	return true;
}
