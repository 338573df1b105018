#include "programs/decoder/tally.h"

#include "common/text.h"

#define SEND_STEPS 2048

struct touched {
	struct symbol *symbol;
	uint16_t image;
};

/* A small window clears and misses less of a small table. */
void tally_begin(struct tally *tally, uint64_t trace_bytes)
{
	uint32_t slots = 1024;

	while (slots < TALLY_SLOTS && slots < 4 * trace_bytes)
		slots *= 2;
	tally->slot_mask = slots - 1;
	tally->counts = (struct job_counts){ 0 };
}

void tally_abandon(struct tally *tally)
{
	memset(tally->slots, 0, (tally->slot_mask + 1) * sizeof(*tally->slots));
	tally->logged = tally->ripe = tally->step_count = tally->miss_count = 0;
	channel_queue(tally->regions->channel, MESSAGE_ANEW, NULL, 0);
}

static void send_function(struct tally *tally, const struct touched *touched)
{
	struct symbol *symbol = touched->symbol;
	struct function_share share = { symbol->instructions, touched->image, symbol->start,
					symbol->size };

	text_copy(share.name, sizeof(share.name), symbol->name, symbol->name_length);
	channel_queue(tally->regions->channel, MESSAGE_FUNCTIONS, &share, sizeof(share));
	symbol->instructions = 0;
}

static void send_functions(struct tally *tally)
{
	static struct touched touched[TALLY_STEP_LIMIT];
	size_t count = 0;

	for (size_t i = 0; i < tally->step_count; i++) {
		const struct step *step = &tally->steps[i];
		struct symbol *symbol = regions_symbol(tally->regions, step->image, step->first);

		if (!symbol)
			continue;
		if (!symbol->instructions)
			touched[count++] = (struct touched){ symbol, step->image };
		symbol->instructions += (uint64_t)step->instructions * step->count;
	}
	for (size_t i = 0; i < count; i++)
		send_function(tally, &touched[i]);
}

static void send_steps(struct tally *tally)
{
	struct channel *channel = tally->regions->channel;

	for (size_t i = 0; i < tally->step_count; i += SEND_STEPS) {
		if (i && channel_flush(channel, -1))
			_exit(EXIT_FAILURE);
		channel_queue(channel, MESSAGE_STEPS, &tally->steps[i],
			      MIN(SEND_STEPS, tally->step_count - i) * sizeof(struct step));
	}
	send_functions(tally);
	memset(tally->slots, 0, (tally->slot_mask + 1) * sizeof(*tally->slots));
	tally->step_count = 0;
}

static bool same_step(const struct step *a, const struct step *b)
{
	return memcmp(a, b, offsetof(struct step, count)) == 0 && a->end == b->end;
}

static struct step *find_step(struct tally *tally, const struct step *step)
{
	uint64_t key = (uint64_t)(step->first + step->image) << 32 | step->next;
	uint32_t slot = key * 0x9e3779b97f4a7c15ULL >> 44;
	struct step *found;

	for (; tally->slots[slot &= tally->slot_mask]; slot++) {
		found = &tally->steps[tally->slots[slot] - 1];
		if (same_step(found, step))
			return found;
	}
	found = &tally->steps[tally->step_count++];
	tally->slots[slot] = tally->step_count;
	*found = *step;
	found->count = 0;
	return found;
}

static void count_step(struct tally *tally, const struct step *step)
{
	struct step *sum = find_step(tally, step);

	tally->counts.instructions += step->instructions;
	tally->counts.taken_branches += step->count / LOGGED_TAKEN;
	tally->counts.branch_pairs += step->end == STEP_TAKEN;
	if (++sum->count == UINT32_MAX || tally->step_count > tally->slot_mask / 2)
		send_steps(tally);
}

void tally_ripen(struct tally *tally)
{
	for (size_t i = 0; i < tally->ripe; i++)
		count_step(tally, &tally->log[i]);
	tally->counts.ranges += tally->ripe;
	tally->logged -= tally->ripe;
	memmove(tally->log, tally->log + tally->ripe, tally->logged * sizeof(*tally->log));
	tally->ripe = tally->logged;
}

void tally_distrust(struct tally *tally, uint8_t trace_id)
{
	size_t kept = 0, ripe = 0;

	for (size_t i = 0; trace_id && i < tally->logged; i++) {
		if ((uint8_t)tally->log[i].count == trace_id)
			continue;
		tally->log[kept++] = tally->log[i];
		ripe += i < tally->ripe;
	}
	tally->logged = kept;
	tally->ripe = ripe;
}

static void send_misses(struct tally *tally)
{
	if (tally->miss_count)
		channel_queue(tally->regions->channel, MESSAGE_MISSES, tally->misses,
			      tally->miss_count * sizeof(struct miss));
	tally->miss_count = 0;
}

void tally_miss(struct tally *tally, uint16_t image, enum miss_reason reason)
{
	for (size_t i = 0; i < tally->miss_count; i++) {
		if (tally->misses[i].image == image && tally->misses[i].reason == reason) {
			tally->misses[i].count++;
			return;
		}
	}
	if (tally->miss_count == TALLY_MISS_LIMIT)
		send_misses(tally);
	tally->misses[tally->miss_count++] = (struct miss){ image, reason, 1 };
}

void tally_end(struct tally *tally)
{
	tally->ripe = tally->logged;
	tally_ripen(tally);
	send_steps(tally);
	send_misses(tally);
}
