#include "etm/branch_stacks.h"

#include <elf.h>

#include "common/hash.h"
#include "core/bytes.h"
#include "core/memory.h"
#include "etm/symbolizer.h"
#include "etm/tracking.h"

#define REGION_LIMIT 16
/* A record has 64 KiB at most. */
#define ENTRY_LIMIT (UINT16_MAX / sizeof(struct perf_branch))
/* A longer run with no taken branch is an interrupt or a loss between two entries. */
#define RANGE_LIMIT_BYTES (1U << 20)
/* AutoFDO's bound on a loop with one branch. */
#define LOOP_LIMIT_BYTES 4096
#define KNOWN_STEPS 16384
#define A64_INSTRUCTION_BYTES 4

struct known_region {
	uint32_t pid;
	struct location location;
	const struct image *image;
};

struct place {
	uint32_t image;
	uint32_t offset;
};

/* A branch and the target before it, as a process saw them while its mappings stood. */
struct step_key {
	uint64_t first, from, to;
	uint32_t pid;
	uint32_t generation : 30;
	uint32_t taken : 1;
	uint32_t every_branch : 1;
};

/* Hot code repeats its steps, so they are placed once and go to the store as sums. */
struct known_step {
	struct step_key key;
	struct step step;
	struct miss miss;
	bool counts_bytes;
};

struct sampling {
	struct branch_stack_reader *reader;
	const struct perf_facts *facts;
	struct address_spaces *spaces;
	struct symbolizer *symbolizer;
	struct known_region regions[REGION_LIMIT];
	size_t region_count;
	/* Goes up, from 1, whenever a mapping may have changed. */
	uint32_t generation;
	struct known_step known[KNOWN_STEPS];

	/* Of the sample at hand. */
	const struct perf_record *record;
	struct findings findings;
	struct step steps[ENTRY_LIMIT];
	size_t step_count;
	struct miss miss;
	struct stack stack;
};

static const struct image *prepare_image(struct sampling *sampling, uint32_t number)
{
	struct image *image = address_spaces_image(sampling->spaces, number);

	symbolizer_describe(sampling->symbolizer, number);
	image->counts_bytes = image->layout.machine ? image->layout.machine != EM_AARCH64 :
						      !sampling->facts->arm64;
	return image;
}

static const struct known_region *find_region(struct sampling *sampling, uint64_t address)
{
	const struct perf_record *record = sampling->record;
	struct known_region *region;

	for (size_t i = 0; i < MIN(sampling->region_count, REGION_LIMIT); i++) {
		region = &sampling->regions[i];
		if (region->pid == record->pid && address >= region->location.start &&
		    address < region->location.end)
			return region;
	}
	region = &sampling->regions[sampling->region_count++ % REGION_LIMIT];
	region->pid = record->pid;
	region->location =
		address_spaces_locate(sampling->spaces, &(struct locate){ address, record->tid },
				      (struct interval){ record->time_ns, record->time_ns });
	region->image =
		region->location.reason ? NULL : prepare_image(sampling, region->location.image);
	return region;
}

/* With no file at hand, offsets stay those of the mapping. 0 is how tools write "unknown". */
static struct place locate(struct sampling *sampling, uint64_t address, struct miss *miss)
{
	const struct known_region *region = address ? find_region(sampling, address) : NULL;
	const struct location *location = region ? &region->location : NULL;
	uint64_t offset = OUTSIDE;

	if (region && region->image) {
		offset = location->offset + (address - location->start);
		if (region->image->layout.text_size)
			offset =
				layout_place(&region->image->layout, region->image->kernel, offset);
	}
	if (offset < OUTSIDE)
		return (struct place){ location->image, offset };
	if (region)
		*miss = (struct miss){ location->image, location->reason ?: MISS_NOT_CODE, 1 };
	return (struct place){ NO_IMAGE, OUTSIDE };
}

static struct perf_branch entry_at(const struct perf_record *record, size_t index)
{
	struct perf_branch entry;

	memcpy(&entry, record->branches + index * sizeof(entry), sizeof(entry));
	return entry;
}

/* What ran from the target of one branch up to the next, or 0 if they cannot be neighbours. */
static uint32_t range_weight(const struct image *image, struct place first, struct place last)
{
	uint32_t distance = last.offset - first.offset;

	if (!image || first.image != last.image || last.offset < first.offset ||
	    distance > RANGE_LIMIT_BYTES)
		return 0;
	return distance / (image->counts_bytes ? 1 : A64_INSTRUCTION_BYTES) + 1;
}

static void store_step(const struct sampling *sampling, struct step *step)
{
	if (step->count)
		store_add_execution(sampling->reader->store,
				    &(struct execution){ { step, 1 }, .spaces = sampling->spaces });
	step->count = 0;
}

static void place_step(struct sampling *sampling, struct known_step *known)
{
	const struct step_key *key = &known->key;
	struct place first = locate(sampling, key->first, &(struct miss){ 0 });
	struct place from = locate(sampling, key->from, &known->miss);
	struct place to = locate(sampling, key->to, &known->miss);
	const struct image *image = address_spaces_image(sampling->spaces, from.image);
	enum step_end end = key->taken ? STEP_TAKEN : STEP_THROUGH;

	known->step = (struct step){ first.offset,
				     from.offset,
				     to.offset,
				     from.image,
				     to.image,
				     0,
				     key->from && key->to ? end : STEP_GAP,
				     key->every_branch ? range_weight(image, first, from) : 0 };
	known->counts_bytes = image && image->counts_bytes;
}

static const struct known_step *count_step(struct sampling *sampling, const struct step_key *key)
{
	uint64_t hash = hash_mix(hash_mix(key->first ^ key->pid, key->from), key->to);
	struct known_step *known = &sampling->known[hash % KNOWN_STEPS];

	if (memcmp(&known->key, key, sizeof(*key)) != 0 || known->step.count == UINT32_MAX) {
		store_step(sampling, &known->step);
		*known = (struct known_step){ *key };
		place_step(sampling, known);
	}
	known->step.count++;
	return known;
}

/* Skylake can give its newest entry twice, which would make a loop of all that it jumps over. */
static bool repeats_newest(const struct sampling *sampling)
{
	struct perf_branch newest, next;

	if (sampling->facts->arm64 || sampling->record->branch_count < 2)
		return false;
	newest = entry_at(sampling->record, 0);
	next = entry_at(sampling->record, 1);
	return newest.from == next.from && newest.to == next.to &&
	       newest.from - newest.to > LOOP_LIMIT_BYTES;
}

/* The entries are newest first. */
static void add_steps(struct sampling *sampling)
{
	const struct perf_record *record = sampling->record;
	struct job_counts *counts = &sampling->findings.counts;
	struct step_key key = { .pid = record->pid,
				.generation = sampling->generation,
				.every_branch = record->every_branch };
	size_t newest = repeats_newest(sampling);

	sampling->step_count = 0;
	for (size_t i = MIN(record->branch_count, ENTRY_LIMIT); i-- > newest;) {
		struct perf_branch entry = entry_at(record, i);
		const struct known_step *known;

		if ((entry.flags & BRANCH_SPECULATION) == BRANCH_WRONG_PATH)
			continue;
		key.first = key.to;
		key.from = entry.from;
		key.to = entry.to;
		key.taken = !(entry.flags & BRANCH_NOT_TAKEN);
		known = count_step(sampling, &key);
		counts->instructions += known->counts_bytes ? 0 : known->step.instructions;
		counts->ranges += known->step.instructions > 0;
		counts->taken_branches += key.from && key.taken;
		counts->branch_pairs += known->step.end == STEP_TAKEN;
		if (known->miss.count)
			sampling->miss = known->miss;
		sampling->steps[sampling->step_count++] = known->step;
	}
}

static size_t list_frames(const struct perf_record *record, uint64_t frames[CALLCHAIN_LIMIT])
{
	size_t depth = 0;

	for (size_t i = 0; i < record->callchain_count && depth < CALLCHAIN_LIMIT; i++) {
		uint64_t frame = load_number(record->callchain + i * sizeof(frame), sizeof(frame));

		if (frame < PERF_CONTEXT_MAX)
			frames[depth++] = frame;
	}
	return depth;
}

/* Up to the first gap: converters take neighbouring branches for the ends of a range. */
static void add_stack_branches(struct sampling *sampling, struct stack *stack)
{
	const struct step *steps = sampling->steps;
	uint32_t *word = stack->words + stack->depth;

	stack->branch_count = 0;
	for (size_t i = sampling->step_count; i-- && stack->branch_count < BRANCH_STACK_LIMIT;) {
		if (steps[i].end == STEP_GAP)
			break;
		if (steps[i].end != STEP_TAKEN)
			continue;
		*word++ = steps[i].image == stack->image ? steps[i].last : OUTSIDE;
		*word++ = steps[i].next_image == stack->image ? steps[i].next : OUTSIDE;
		stack->branch_count++;
		if (!sampling->record->every_branch)
			break;
	}
}

static bool make_stack(struct sampling *sampling, struct stack *stack)
{
	const char *names[CALLCHAIN_LIMIT];
	uint64_t frames[CALLCHAIN_LIMIT] = { 0 };

	stack->depth = list_frames(sampling->record, frames);
	stack->image = stack->depth ? locate(sampling, frames[0], &sampling->miss).image : NO_IMAGE;
	if (stack->image == NO_IMAGE)
		return false;
	for (size_t i = 0; i < stack->depth; i++) {
		struct place place = locate(sampling, frames[i], &sampling->miss);
		const struct image *image = address_spaces_image(sampling->spaces, place.image);

		stack->words[i] = place.image == stack->image ? place.offset : OUTSIDE;
		names[i] = image && image->layout.text_size ?
				   symbolizer_name(sampling->symbolizer, place.image,
						   place.offset - (i > 0)) :
				   NULL;
	}
	stack_fold(stack, names);
	add_stack_branches(sampling, stack);
	return stack->branch_count;
}

static bool is_of_guest(const struct perf_record *record)
{
	unsigned int mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	return mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
}

/* A sample counts as one miss, however many of its addresses have no code. */
static void add_sample(struct sampling *sampling, const struct perf_record *record)
{
	struct findings *findings = &sampling->findings;

	sampling->record = record;
	*findings = (struct findings){ .spaces = sampling->spaces };
	sampling->miss = (struct miss){ NO_IMAGE, MISS_GUEST, is_of_guest(record) };
	if (!is_of_guest(record)) {
		add_steps(sampling);
		if (record->callchain_count && make_stack(sampling, &sampling->stack))
			findings->stack = &sampling->stack;
	}
	findings->misses = (struct field_list){ &sampling->miss, sampling->miss.count };
	sampling->reader->take(sampling->reader->owner, findings, record->time_ns);
}

static void forget_places(struct sampling *sampling)
{
	sampling->region_count = 0;
	sampling->generation++;
}

void branch_stacks_read(struct branch_stack_reader *reader, struct perf_file *file)
{
	struct sampling *sampling = memory_reserve(sizeof(*sampling));
	struct recording_summary *summary = &reader->summary;
	uint64_t only_pid = reader->decoder.only_pid;
	struct perf_record record;

	sampling->reader = reader;
	sampling->generation = 1;
	sampling->facts = perf_file_facts(file);
	sampling->spaces = address_spaces_new();
	sampling->symbolizer = symbolizer_new(&reader->decoder, sampling->spaces);
	while (perf_file_next(file, &record)) {
		if (record.type == PERF_RECORD_SAMPLE)
			address_spaces_add_thread(sampling->spaces, record.pid, record.tid);
		else if (tracking_add(sampling->spaces, file, &record))
			forget_places(sampling);
		if (record.type == PERF_RECORD_LOST)
			summary->lost_records += (uint32_t)perf_record_u64(&record, 1);
		if (record.branch_count && (!only_pid || record.pid == only_pid))
			add_sample(sampling, &record);
	}
	for (size_t i = 0; i < KNOWN_STEPS; i++)
		store_step(sampling, &sampling->known[i].step);
	summary->malformed_records = sampling->facts->malformed_records;
	summary->cut = sampling->facts->cut;

	symbolizer_free(sampling->symbolizer);
	address_spaces_free(sampling->spaces);
	memory_release(sampling, sizeof(*sampling));
}
