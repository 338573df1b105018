/* The bounds of the profiles in memory and on disk. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/text.h"
#include "profile/spool.h"
#include "profile/warnings.h"

static const struct store_limits small = { 4, 16, 4, 1000, 8192 };

static uint32_t add_binary(struct profile_store *store, const char *id)
{
	struct image image = { .build_id = build_id_from_text(id), .path = "/bin/x" };

	return store_binary(store, &image)->number;
}

static void save_one(struct spool *spool, const char *id, uint64_t count)
{
	CLEANUP(store_cleanup) struct profile_store *store = store_new(&small);

	store_add_edge(store, (struct edge_key){ add_binary(store, id), EDGE_RANGE, 4, 8 }, count);
	assert_int_equal(spool_save(spool, store), 0);
}

static uint64_t loaded_count(const struct spool *spool, const char *text)
{
	CLEANUP(store_cleanup) struct profile_store *store = store_new(&small);
	CLEANUP(spool_cursor_close) struct spool_cursor cursor = { { store } };
	struct build_id id = build_id_from_text(text);
	const struct store_edge *edge;
	uint64_t count = 0;

	while (spool_load(spool, &id, &cursor))
		continue;
	TABLE_FOR_EACH(store->edges, edge)
		count += edge->count;
	return count;
}

static void saves_add_up_and_the_oldest_go_at_the_quota(void **state)
{
	struct spool spool = { "spool-XXXXXX", 3 * 4096 };

	assert_non_null(mkdtemp(spool.folder));
	save_one(&spool, "aabbccdd", 1);
	save_one(&spool, "11223344", 10);
	save_one(&spool, "aabbccdd", 100);
	assert_int_equal(loaded_count(&spool, "aabbccdd"), 101);

	save_one(&spool, "11223344", 1000);
	assert_int_equal(loaded_count(&spool, "aabbccdd"), 100);
	assert_int_equal(loaded_count(&spool, "11223344"), 1010);
	assert_int_equal(spool.used_bytes, spool.quota_bytes);

	spool.quota_bytes = 1000;
	save_one(&spool, "11223344", 1);
	assert_int_equal(rmdir(spool.folder), 0);
}

static void each_binary_is_saved_with_its_own_edges(void **state)
{
	static const char *const ids[] = { "aabbccdd", "11223344", "55667788" };
	CLEANUP(store_cleanup) struct profile_store *store = store_new(&small);
	struct spool spool = { "spool-XXXXXX", 1 << 20 };

	assert_non_null(mkdtemp(spool.folder));
	for (uint32_t i = 0; i < 12; i++)
		store_add_edge(store,
			       (struct edge_key){ add_binary(store, ids[i % 3]), EDGE_RANGE, i, i },
			       1 << i);
	assert_int_equal(spool_save(&spool, store), 0);
	for (int i = 0; i < 3; i++)
		assert_int_equal(loaded_count(&spool, ids[i]), 01111 << i);

	spool.quota_bytes = 0;
	assert_int_equal(spool_save(&spool, store), 0);
	assert_int_equal(rmdir(spool.folder), 0);
}

static void what_cannot_be_saved_is_kept(void **state)
{
	CLEANUP(store_cleanup) struct profile_store *store = store_new(&small);
	struct spool spool = { "/dev/null/spool", 4096 };

	add_binary(store, "aabbccdd");
	assert_true(spool_save(&spool, store) < 0);
	assert_int_equal(table_count(store->binaries), 1);
}

static void old_stacks_make_way_whole_and_are_counted(void **state)
{
	CLEANUP(store_cleanup) struct profile_store *store = store_new(&small);
	struct stack stack = { .depth = 1, .branch_count = 37, .folded = "main;leaf" };
	const struct store_stack *kept;
	uint32_t expected;

	for (uint32_t i = 0; i < 500; i++) {
		stack.words[0] = stack.words[74] = i;
		store_add_stack(store, 1, &stack, 1);
	}
	expected = store_evictions(store);
	assert_in_range(expected, 470, 499);
	TABLE_FOR_EACH(store->stacks, kept) {
		store_read_stack(store, kept, &stack);
		assert_int_equal(stack.words[0], expected);
		assert_int_equal(stack.words[74], expected++);
		assert_string_equal(stack.folded, "main;leaf");
	}
	assert_int_equal(expected, 500);
}

static void read_profile(struct profile_store *store, const char *id, uint32_t ranges)
{
	CLEANUP(store_cleanup) struct profile_store *host = store_new(&store_live_limits);
	struct store_binary *binary = store_binary(
		host, &(struct image){ .build_id = build_id_from_text(id), .path = "/bin/x" });
	CLEANUP(buffer_free) struct buffer text = { 0 };
	CLEANUP(cleanup_fclose) FILE *file = NULL;

	for (uint32_t i = 0; i < ranges; i++)
		store_add_edge(host, (struct edge_key){ binary->number, EDGE_RANGE, i, i }, 1);
	binary->edge_total = ranges;
	profile_format_find("json")->write(&text, host, binary);
	file = fmemopen(text.data, text.length, "r");
	profile_json_read(&(struct profile_json_reader){ store }, file, SIZE_MAX);
}

/* Of a binary with 12 ranges, after one that fills the store and before another. */
static double lost_share(const char *wanted, uint32_t ranges_after)
{
	CLEANUP(store_cleanup) struct profile_store *store = store_new(&small);
	struct profile_warnings warnings = { 0 };
	const struct store_binary *binary;

	TEXT_SET(store->wanted, wanted);
	read_profile(store, "11223344", 100);
	read_profile(store, "aabbccdd", 12);
	read_profile(store, "55667788", ranges_after);
	TABLE_FOR_EACH(store->binaries, binary)
		if (store_names(binary, "aabbccdd"))
			assert_true(profile_examine(&warnings, store, binary,
						    profile_format_find("autofdo")));
	assert_int_equal(warnings.count, warnings.lost_share > 0);
	return warnings.lost_share;
}

static void the_wanted_binary_keeps_its_edges_and_a_loss_is_measured(void **state)
{
	assert_true(lost_share("aabbccdd", 100) == 0);
	assert_true(lost_share("", 7) == 0.25);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(saves_add_up_and_the_oldest_go_at_the_quota),
		cmocka_unit_test(each_binary_is_saved_with_its_own_edges),
		cmocka_unit_test(what_cannot_be_saved_is_kept),
		cmocka_unit_test(the_wanted_binary_keeps_its_edges_and_a_loss_is_measured),
		cmocka_unit_test(old_stacks_make_way_whole_and_are_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
