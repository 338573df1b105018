/*
 * Reading in place, on a stand-in for the kernel's ring whose writer goes on during a copy.
 * Event N is at times[N] and has N + 1 for its vCPU, so each can be told from any other.
 */
#include <string.h>

#include "../support/check.h"
#include "core/memory.h"
#include "hyp/ring_copy.h"
#include "rig.h"

#define PAGE_BYTES 4096
#define PAGE_LIMIT 64
#define EVENT_LIMIT 2000000

enum { ENTER = 3, EXIT = 1, SELFTEST = 2, HVC = 7, ERET_HOST = 4 };

struct rig {
	struct {
		struct ring_page head;
		char data[PAGE_BYTES - sizeof(struct ring_page)];
	} pages[PAGE_LIMIT];
	uint64_t page_count, tail, entries, time_ns;
	uint64_t times[EVENT_LIMIT];

	struct ring_exchange copy;
	struct ring_decoder decoder;
	struct ring_cursor cursor;
	struct environment environment;
	struct model_rig parts;
	struct hyp_parser parser;
	uint64_t seen, lost, next;
	bool after_loss;
	char line[256];
};

static void put(struct rig *rig, uint64_t value, size_t bytes)
{
	struct ring_page *head = &rig->pages[rig->tail % rig->page_count].head;

	memcpy((char *)(head + 1) + head->length, &value, bytes);
	head->length += bytes;
}

static void write_record(struct rig *rig, uint64_t delta_ns, uint64_t payload, size_t bytes)
{
	struct ring_page *head = &rig->pages[rig->tail % rig->page_count].head;

	rig->times[rig->entries++] = rig->time_ns += delta_ns;
	if (head->length + 8 + bytes + (delta_ns >> 27 ? 8 : 0) > sizeof(rig->pages[0].data)) {
		head = &rig->pages[++rig->tail % rig->page_count].head;
		head->length = 0;
	}
	if (!head->length) {
		head->time_ns = rig->time_ns;
		delta_ns = 0;
	}
	if (delta_ns >> 27) {
		put(rig, 30 | delta_ns << 5, 4);
		put(rig, delta_ns >> 27, 4);
		delta_ns = 0;
	}
	put(rig, delta_ns << 5, 4);
	put(rig, 4 + bytes, 4);
	put(rig, payload, MIN(bytes, 8));
	put(rig, 0, bytes - MIN(bytes, 8));
}

static void write_edges(struct rig *rig, uint64_t count)
{
	for (uint64_t i = 0; i < count; i++)
		write_record(rig, rig->entries % 97 ? 1 + rig->entries % 1013 : 300 * NS_PER_MS,
			     (rig->entries % 2 ? EXIT | ERET_HOST << 16 : ENTER | HVC << 16) |
				     (rig->entries + 1) << 32,
			     8);
}

static void on_line(void *owner, uint64_t time_ns, const char *line, size_t length)
{
	struct rig *rig = owner;
	const char *at;
	uint64_t number;

	snprintf(rig->line, sizeof(rig->line), "%.*s", (int)length, line);
	if ((at = strstr(rig->line, "LOST "))) {
		rig->lost += strtoull(at + 5, NULL, 10);
		rig->after_loss = true;
	} else if ((at = strstr(rig->line, "vcpu="))) {
		number = strtoull(at + 5, NULL, 10) - 1;
		assert_true(rig->after_loss ? number >= rig->next : number == rig->next);
		assert_int_equal(time_ns, rig->times[number]);
		rig->next = number + 1;
		rig->seen++;
		rig->after_loss = false;
	}
}

static int set_up(void **state)
{
	static const struct ring_layout layout = {
		8, 2,
		4, { HVC, 0, 1, 2, 3, 5, ERET_HOST, 6 },
		3, { { "hyp_exit", EXIT }, { "selftest", SELFTEST }, { "hyp_enter", ENTER } }
	};
	struct rig *rig = *state = memory_reserve(sizeof(*rig));

	rig->page_count = 8;
	rig->time_ns = 5 * NS_PER_S;
	rig->environment = (struct environment){ .tap = on_line, .tap_owner = rig };
	rig->parts = model_rig_new();
	rig->parser.environment = &rig->environment;
	rig->parser.model = rig->parts.model;
	return !ring_decoder_init(&rig->decoder, &layout);
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	model_rig_free(&rig->parts);
	memory_release(rig, sizeof(*rig));
	return 0;
}

/* As bpf/hyp.bpf.c does it, with up to @haste events written between any two of its steps. */
static void copy(struct rig *rig, uint64_t room, uint64_t *seed, uint64_t haste)
{
	struct ring_exchange *out = &rig->copy;

	out->cpu = 2;
	out->ring_pages = rig->page_count;
	out->page_bytes = PAGE_BYTES;
	out->tail_before = rig->tail;
	out->first_page =
		ring_first_page(rig->cursor.position.page, rig->tail, rig->page_count, room);
	out->page_count = MIN(room, rig->tail - out->first_page + 1);
	for (uint64_t i = 0; i < out->page_count; i++) {
		struct ring_page *page = &rig->pages[(out->first_page + i) % rig->page_count].head;
		struct ring_page *to = (void *)(out->pages + i * PAGE_BYTES);
		uint64_t length;

		write_edges(rig, random_below(seed, haste + 1));
		out->entries_before = rig->entries;
		write_edges(rig, random_below(seed, haste + 1));
		length = page->length;
		write_edges(rig, random_below(seed, haste + 1));
		memcpy(to, page, sizeof(*page) + length);
		to->length = length;
	}
	out->tail_after = rig->tail;
	out->entries_after = rig->entries;
}

static enum ring_verdict decode(struct rig *rig)
{
	return ring_copy_read(&rig->decoder, &rig->cursor, &rig->copy, &rig->parser);
}

static enum ring_verdict read_calmly(struct rig *rig)
{
	copy(rig, RING_COPY_PAGES, &(uint64_t){ 1 }, 0);
	return decode(rig);
}

static void a_reader_that_keeps_up_sees_every_event_once(void **state)
{
	struct rig *rig = *state;
	uint64_t seed = 1;

	for (int i = 0; i < 500; i++) {
		write_edges(rig, random_below(&seed, 600));
		do
			copy(rig, 2, &seed, 3);
		while (decode(rig) == RING_HAS_MORE);
	}
	assert_int_equal(read_calmly(rig), RING_CAUGHT_UP);
	assert_int_equal(rig->seen, rig->entries);
	assert_int_equal(rig->lost, 0);
	assert_true(rig->tail > 20 * rig->page_count);
}

static void seen_plus_lost_is_written_however_the_writer_overtakes(void **state)
{
	static const uint64_t hastes[] = { 0, 2, 40, 700 };
	struct rig *rig = *state;
	uint64_t seed = 2;

	for (int i = 0; i < 300; i++) {
		write_edges(rig, random_below(&seed, 4000));
		copy(rig, 2 + random_below(&seed, 8), &seed, hastes[i % ARRAY_SIZE(hastes)]);
		assert_in_range(decode(rig), RING_CAUGHT_UP, RING_HAS_MORE);
		assert_true(rig->seen + rig->lost <= rig->entries);
	}
	assert_int_equal(read_calmly(rig), RING_CAUGHT_UP);
	assert_int_equal(rig->seen + rig->lost, rig->entries);
	assert_true(rig->lost > 100000 && rig->seen > 50000);
}

static void a_reset_is_seen_even_if_the_count_has_caught_up(void **state)
{
	struct rig *rig = *state;

	write_edges(rig, 10);
	read_calmly(rig);
	rig->entries = rig->pages[0].head.length = 0;
	write_edges(rig, 20);
	assert_int_equal(read_calmly(rig), RING_DISTURBED);
	assert_int_equal(rig->seen, 10);
}

static void pages_out_of_order_give_no_event(void **state)
{
	struct rig *rig = *state;

	write_edges(rig, 300);
	copy(rig, RING_COPY_PAGES, &(uint64_t){ 1 }, 0);
	rig->copy.swapped = true;
	assert_int_equal(decode(rig), RING_DISTURBED);
	/* The tail is really another page than we think: an empty one, or a full one. */
	rig->copy.swapped = false;
	rig->pages[1] = rig->pages[5];
	assert_int_equal(read_calmly(rig), RING_DISTURBED);
	rig->pages[1] = rig->pages[0];
	assert_int_equal(read_calmly(rig), RING_DISTURBED);
	assert_int_equal(rig->seen, 0);
}

static void a_damaged_page_gives_no_event_or_is_read_within_its_bounds(void **state)
{
	struct rig *rig = *state;
	uint64_t seed = 3, malformed = 0;

	rig->environment.tap = NULL;
	write_edges(rig, 400);
	for (int i = 0; i < 5000; i++) {
		uint64_t before = rig->parts.model->events;
		enum ring_verdict verdict;

		rig->cursor = (struct ring_cursor){ 0 };
		copy(rig, RING_COPY_PAGES, &seed, 0);
		rig->copy.pages[16 + random_below(&seed, 4000)] = (char)random_below(&seed, 256);
		verdict = decode(rig);
		malformed += verdict == RING_MALFORMED;
		assert_int_equal(rig->parts.model->events - before,
				 verdict == RING_CAUGHT_UP ? rig->cursor.counted : 0);
	}
	assert_true(malformed > 1000);
}

static void other_events_and_reasons_have_the_kernels_names(void **state)
{
	struct rig *rig = *state;
	const struct hyp_tally *tally = &rig->parts.model->tally;

	write_record(rig, 1, ENTER | 200 << 16 | 1ULL << 32, 8);
	write_record(rig, 1, SELFTEST, 16);
	write_record(rig, 1, 99, 2);
	assert_int_equal(read_calmly(rig), RING_CAUGHT_UP);
	assert_string_equal(tally->reasons[0]->name, "unknown");
	assert_string_equal(tally->others[0].name, "selftest");
	assert_string_equal(tally->others[1].name, "UNKNOWN id=99");
}

static void ignore_line(void *owner, uint64_t time_ns, const char *line, size_t length)
{
}

/* Mostly hypercalls; also guests, unpaired events, other events, and steps of the clock. */
static void write_anything(struct rig *rig, uint64_t *seed)
{
	uint64_t kind = random_below(seed, 400), vcpu = kind < 40 ? 1 + kind % 3 : 0;
	uint64_t away_ns = random_below(seed, kind % 7 ? 3000 : 3 * NS_PER_MS);

	if (kind == 50)
		away_ns = (1ULL << HYP_CLOCK_BITS) - random_below(seed, 2 * NS_PER_MS);
	if (kind != 51)
		write_record(rig, away_ns, ENTER | (kind < 20 ? kind % 9 : HVC) << 16 | vcpu << 32,
			     8);
	if (kind == 52)
		write_record(rig, 1, SELFTEST, 16);
	if (kind != 53)
		write_record(rig, random_below(seed, 2000 + kind * kind),
			     EXIT | (kind % 19 ? ERET_HOST : kind % 8) << 16 | vcpu % 2 << 32, 8);
}

static void assert_same_sums(const struct hyp_model *one, const struct hyp_model *other)
{
	assert_memory_equal(one->cpus[2]->rows, other->cpus[2]->rows, sizeof(one->cpus[2]->rows));
	assert_memory_equal(&one->cpus[2]->lengths, &other->cpus[2]->lengths,
			    sizeof(struct histogram));
	assert_int_equal(one->events, other->events);
	assert_int_equal(one->latest_ns, other->latest_ns);
	for (size_t i = 0; i < HYP_LONGEST; i++)
		assert_int_equal(one->tally.longest[i].time.to_ns,
				 other->tally.longest[i].time.to_ns);
	for (size_t i = 0; i < one->tally.reason_count; i++) {
		const struct hyp_reason_tally *a = one->tally.reasons[i],
					      *b = other->tally.reasons[i];

		assert_memory_equal(a->rows, b->rows, sizeof(a->rows));
		assert_memory_equal(&a->lengths, &b->lengths, sizeof(a->lengths));
	}
}

/* While someone records, each event goes to the model alone. */
static void batches_and_plain_calls_give_what_single_events_do(void **state)
{
	struct rig *rig = *state;
	struct model_rig batched = model_rig_new();
	struct hyp_parser *parser = memory_new(1, sizeof(*parser));
	struct ring_cursor cursor = { 0 };
	uint64_t seed = 4, compared = 0;

	rig->environment.tap = ignore_line;
	parser->environment = &(struct environment){ 0 };
	parser->model = batched.model;
	for (int i = 0; i < 400; i++) {
		for (uint64_t left = random_below(&seed, i % 50 ? 500 : 1500); left; left--)
			write_anything(rig, &seed);
		assert_int_equal(read_calmly(rig), RING_CAUGHT_UP);
		ring_copy_read(&rig->decoder, &cursor, &rig->copy, parser);
		assert_int_equal(batched.spans->written, rig->parts.spans->written);
		for (; compared < batched.spans->written; compared++)
			assert_memory_equal(span_ring_get(batched.spans, compared),
					    span_ring_get(rig->parts.spans, compared),
					    offsetof(struct span, flags));
	}
	assert_same_sums(batched.model, rig->parts.model);
	assert_true(compared > 50000);
	model_rig_free(&batched);
	free(parser);
}

static void a_layout_without_our_events_is_refused(void **state)
{
	struct rig *rig = *state;
	struct ring_layout layout = rig->decoder.layout;

	layout.vcpu_offset = 6;
	assert_false(ring_decoder_init(&rig->decoder, &layout));
	layout.vcpu_offset = 4;
	layout.event_count = 2;
	assert_false(ring_decoder_init(&rig->decoder, &layout));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_reader_that_keeps_up_sees_every_event_once),
		TEST(seen_plus_lost_is_written_however_the_writer_overtakes),
		TEST(a_reset_is_seen_even_if_the_count_has_caught_up),
		TEST(pages_out_of_order_give_no_event),
		TEST(a_damaged_page_gives_no_event_or_is_read_within_its_bounds),
		TEST(other_events_and_reasons_have_the_kernels_names),
		TEST(batches_and_plain_calls_give_what_single_events_do),
		TEST(a_layout_without_our_events_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
