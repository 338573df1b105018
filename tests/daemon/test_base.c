/* The base library, against plain arrays and against jansson. */
#include <math.h>

#include <jansson.h>

#include "../support/check.h"
#include "common/text.h"
#include "core/json.h"
#include "core/memory.h"
#include "core/rolling.h"
#include "core/rolling_histogram.h"
#include "core/span.h"
#include "core/table.h"

static int compare(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static void quantiles_are_within_their_stated_error(void **state)
{
	static uint64_t values[5000];
	uint64_t seed = 1;

	for (int bits = 3; bits <= 36; bits++) {
		struct histogram histogram = { 0 };
		struct quantiles found;

		for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
			values[i] = random_below(&seed, 1ULL << bits);
			histogram_add(&histogram, values[i]);
		}
		qsort(values, ARRAY_SIZE(values), sizeof(values[0]), compare);
		found = histogram_quantiles(&histogram, 1);
		assert_near(found.p50_ns, values[2499], 0.016);
		assert_near(found.p99_ns, values[4949], 0.016);
		assert_near(found.p999_ns, values[4994], 0.016);
		assert_int_equal(found.max_ns, values[4999]);
	}
}

static void quantiles_keep_the_sources_resolution(void **state)
{
	struct histogram histogram = { 0 };

	assert_int_equal(histogram_quantiles(&histogram, 1000).p50_ns, UNKNOWN);
	for (uint64_t us = 0; us < 9; us++)
		histogram_add(&histogram, us * 1000);
	assert_int_equal(histogram_quantiles(&histogram, 1000).p50_ns, 4000);
}

struct sums {
	uint64_t count;
	uint64_t time_ns;
	uint64_t max;
};

static void windows_hold_the_whole_seconds_before_now(void **state)
{
	struct rolling_histogram *lengths = memory_new(1, sizeof(*lengths));
	struct sums rows[ROLLING_ROWS] = { 0 }, out[WINDOW_COUNT];
	static struct histogram histograms[WINDOW_COUNT];
	const uint64_t counts[] = { 200, 1, 10, 60 }, maxima[] = { 200, 2, 11, 61 };
	struct rolling rolling;

	rolling_init(&rolling, rows, sizeof(rows[0]), 1);
	for (uint64_t second = 100; second < 300; second++) {
		struct sums *row = rolling_at(&rolling, second * NS_PER_S + 5);

		row->count++;
		row->max = 300 - second;
		rolling_histogram_add(lengths, second * NS_PER_S + 5, 300 - second);
	}
	rolling_read(&rolling, 299 * NS_PER_S + 9, out);
	rolling_histogram_read(lengths, 299 * NS_PER_S + 9, histograms);
	for (int window = 0; window < WINDOW_COUNT; window++) {
		assert_int_equal(out[window].count, counts[window]);
		assert_int_equal(out[window].max, maxima[window]);
		assert_int_equal(histograms[window].count, counts[window]);
		assert_int_equal(histograms[window].max, maxima[window]);
	}

	((struct sums *)rolling_at(&rolling, 5))->count++;
	rolling_read(&rolling, 400 * NS_PER_S, out);
	assert_int_equal(out[WINDOW_60S].count, 0);
	assert_int_equal(out[WINDOW_TOTAL].count, 201);
	free(lengths);
}

static void a_span_gives_each_second_its_own_part(void **state)
{
	struct sums rows[ROLLING_ROWS] = { 0 }, out[WINDOW_COUNT];
	struct rolling rolling;

	rolling_init(&rolling, rows, sizeof(rows[0]), 1);
	rolling_add_span(&rolling, offsetof(struct sums, time_ns),
			 (struct interval){ 7 * NS_PER_S, 1000 * NS_PER_S + 250 });
	rolling_read(&rolling, 1001 * NS_PER_S, out);
	assert_int_equal(out[WINDOW_1S].time_ns, 250);
	assert_int_equal(out[WINDOW_60S].time_ns, 59 * NS_PER_S + 250);
	assert_int_equal(out[WINDOW_TOTAL].time_ns, 993 * NS_PER_S + 250);
}

/* @order is the keys from the oldest. Returns 1 if @key was there. */
static size_t take_out(uint32_t *order, size_t *count, uint32_t key)
{
	size_t at = 0, before = *count;

	while (at < *count && order[at] != key)
		at++;
	if (at < *count)
		memmove(order + at, order + at + 1, (--*count - at) * sizeof(*order));
	return before - *count;
}

static void a_table_behaves_as_a_list_by_age(void **state)
{
	struct table *table = table_new(16, sizeof(uint32_t), 24);
	uint64_t seed = 2, evictions = 0;
	uint32_t order[17] = { 0 }, *entry;
	size_t count = 0;

	for (int round = 0; round < 20000; round++) {
		uint32_t key = random_below(&seed, 40);
		size_t was_there = take_out(order, &count, key), at = 0;
		bool added;

		assert_int_equal(table_find(table, &key) != NULL, was_there);
		if (was_there && !random_below(&seed, 3)) {
			table_remove(table, table_find(table, &key));
		} else {
			entry = table_get(table, &key, &added);
			assert_int_equal(entry[5], added ? 0 : key + 1);
			entry[5] = key + 1;
			order[count++] = key;
			evictions += count > 16 && take_out(order, &count, order[0]);
		}
		TABLE_FOR_EACH(table, entry)
			assert_int_equal(*entry, order[at++]);
		assert_int_equal(at, count);
	}
	assert_int_equal(table_evictions(table), evictions);
	table_free(table);
}

static void an_evicted_name_is_unknown_and_never_another(void **state)
{
	struct span_ring *ring = span_ring_new(4096, NULL, 0);
	uint32_t old = span_ring_name(ring, "old"), kept = span_ring_name(ring, "kept");
	char name[16];

	for (int i = 0; i < 10000; i++) {
		snprintf(name, sizeof(name), "%d", i);
		assert_string_equal(span_ring_text(ring, span_ring_name(ring, name)), name);
		assert_int_equal(span_ring_name(ring, "kept"), kept);
	}
	assert_null(span_ring_text(ring, old));
	span_ring_free(ring);
}

static void names_stay_text(void **state)
{
	static const char *const cases[][2] = {
		{ "caf\xc3\xa9 \xf0\x9f\x90\xa7", "caf\xc3\xa9 \xf0\x9f\x90\xa7" },
		{ "a\n\033[2J\x7f", "a\\x0a\\x1b[2J\\x7f" },
		{ "cut \xe2\x82", "cut \\xe2\\x82" },
		{ "\xc0\xaf\xed\xa0\x80", "\\xc0\\xaf\\xed\\xa0\\x80" },
		{ "\xef\xbf\xbe\xef\xb7\x90\xc2\x9b", "\\xef\\xbf\\xbe\\xef\\xb7\\x90\\xc2\\x9b" },
	};
	char clean[64];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		text_clean(clean, sizeof(clean), cases[i][0], strlen(cases[i][0]));
		assert_string_equal(clean, cases[i][1]);
	}
	text_clean(clean, 5, "caf\xc3\xa9", 5);
	assert_string_equal(clean, "caf");
}

struct sample {
	uint64_t number;
	uint64_t id;
	uint64_t address;
	double real;
	char name[16];
	struct field_bytes bytes;
};

static const struct field sample_rows[] = {
	FIELD(struct sample, number, NUMBER, ""),
	FIELD(struct sample, id, ID, ""),
	FIELD(struct sample, address, ADDRESS, "", .flags = FIELD_ROOT_ONLY),
	FIELD(struct sample, real, REAL, ""),
	FIELD(struct sample, name, TEXT, ""),
	FIELD(struct sample, bytes, BYTES, "", .flags = FIELD_DETAIL),
};
static const struct field_table sample_fields = FIELD_TABLE("Sample", struct sample, sample_rows);

static void jansson_reads_back_what_we_write(void **state)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };
	uint64_t seed = 3;

	for (int round = 0; round < 5000; round++) {
		struct sample sample = { .number = random_below(&seed, INT64_MAX) >> round % 60 };
		json_auto_t *read = NULL;
		char clean[80];

		sample.real = ldexp((double)random_below(&seed, 1 << 30), round % 50 - 40);
		for (size_t i = 0; i < sizeof(sample.name) - 1; i++)
			sample.name[i] = (char)(1 + random_below(&seed, 255));
		buffer_reset(&out);
		json_write(&out, &sample_fields, &sample, 0);
		read = json_loads(buffer_string(&out), 0, NULL);
		text_clean(clean, sizeof(clean), sample.name, strlen(sample.name));

		assert_int_equal(json_integer_value(json_object_get(read, "number")),
				 sample.number);
		assert_true(fabs(json_real_value(json_object_get(read, "real")) - sample.real) <=
			    1e-9 + sample.real * 1e-9);
		assert_string_equal(json_string_value(json_object_get(read, "name")), clean);
	}
}

static void the_unknown_is_null_and_addresses_are_roots(void **state)
{
	struct sample sample = { UNKNOWN, UINT64_MAX - 1, 0xffff8000, NAN, "", { "fooba", 5 } };
	CLEANUP(buffer_free) struct buffer out = { 0 };

	json_write(&out, &sample_fields, &sample, 0);
	assert_string_equal(
		buffer_string(&out),
		"{\"number\":null,\"id\":\"18446744073709551614\",\"real\":null,\"name\":null}");
	json_write(&out, &sample_fields, &sample, FIELD_ROOT_ONLY | FIELD_DETAIL);
	assert_non_null(strstr(buffer_string(&out), "\"address\":\"0xffff8000\""));
	/* From RFC 4648. */
	assert_non_null(strstr(buffer_string(&out), "\"bytes\":\"Zm9vYmE=\""));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(quantiles_are_within_their_stated_error),
		cmocka_unit_test(quantiles_keep_the_sources_resolution),
		cmocka_unit_test(windows_hold_the_whole_seconds_before_now),
		cmocka_unit_test(a_span_gives_each_second_its_own_part),
		cmocka_unit_test(a_table_behaves_as_a_list_by_age),
		cmocka_unit_test(an_evicted_name_is_unknown_and_never_another),
		cmocka_unit_test(names_stay_text),
		cmocka_unit_test(jansson_reads_back_what_we_write),
		cmocka_unit_test(the_unknown_is_null_and_addresses_are_roots),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
