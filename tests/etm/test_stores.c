/* While the worker is held up, as by a stalled disk, the loop's calls return and do no work. */
#include <event2/event.h>
#include <ftw.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/file.h"
#include "common/text.h"
#include "core/memory.h"
#include "etm/collector.h"
#include "etm/methods.h"

#define RANGES 10000

struct fixture {
	char folder[32];
	struct environment environment;
	struct etm_settings *settings;
	struct etm *etm;
	struct work stall;
	sem_t go_on;
};

static void stall(void *owner)
{
	sem_wait(&((struct fixture *)owner)->go_on);
}

static void on_stall_ended(void *owner)
{
}

static void hold_up_worker(struct fixture *fixture)
{
	fixture->stall = (struct work){ stall, on_stall_ended, fixture };
	worker_give(fixture->environment.worker, &fixture->stall);
}

static void let_worker_finish(struct fixture *fixture)
{
	sem_post(&fixture->go_on);
	worker_finish(fixture->environment.worker, &fixture->stall);
	stores_finish(fixture->etm);
}

static void restart(struct fixture *fixture, uint64_t quota_bytes)
{
	etm_collector.stop(fixture->etm, 0);
	fixture->settings->spool_quota_bytes = quota_bytes;
	etm_collector.start(fixture->etm, 0);
}

static int set_up(void **state)
{
	struct fixture *fixture = *state = memory_new(1, sizeof(*fixture));
	struct event_base *loop = event_base_new();

	TEXT_SET(fixture->folder, "stores-XXXXXX");
	assert_non_null(mkdtemp(fixture->folder));
	sem_init(&fixture->go_on, 0, 0);
	fixture->environment = (struct environment){ .loop = loop,
						     .live = true,
						     .state_dir = fixture->folder,
						     .worker = worker_new(loop, NULL, NULL) };
	fixture->settings = settings_new(&etm_setting_table);
	/* Native tests must not trace the machine that they run on. */
	fixture->settings->enabled = false;
	fixture->etm = etm_collector.create(&fixture->environment, fixture->settings);
	restart(fixture, 8 << 20);
	stores_finish(fixture->etm);
	return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

static int tear_down(void **state)
{
	CLEANUP(cleanup_free) struct fixture *fixture = *state;

	sem_post(&fixture->go_on);
	worker_finish(fixture->environment.worker, &fixture->stall);
	etm_collector.destroy(fixture->etm);
	worker_free(fixture->environment.worker);
	event_base_free(fixture->environment.loop);
	free(fixture->settings);
	return nftw(fixture->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

/* Loop number N turns N times. */
static void add_loops(struct profile_store *store)
{
	struct image image = { .build_id = build_id_from_text("aabbccdd"),
			       .layout.text_size = 1 << 20,
			       .path = "/bin/x" };
	struct store_binary *binary = store_binary(store, &image);

	for (uint32_t i = 1; i <= RANGES; i++)
		for (uint32_t kind = EDGE_RANGE; kind <= EDGE_BRANCH; kind++)
			store_add_edge(store,
				       (struct edge_key){ binary->number, kind, 4 * i, 4 * i }, i);
	binary->instructions += RANGES * (RANGES + 1) / 2;
}

static void run_program(struct etm *etm)
{
	add_loops(etm->model->store);
	if (etm->unsaved)
		add_loops(etm->unsaved);
}

static bool is_saved(const struct fixture *fixture)
{
	return file_exists("%s/profiles/000000000001-aabbccdd.json", fixture->folder);
}

static const void *reply_field(const struct call *call, const struct field_table *table,
			       const char *name)
{
	return field_value(field_find(table, name, strlen(name)), call->reply);
}

static void a_stop_saves_later_though_a_reload_has_switched_the_spool_off(void **state)
{
	struct fixture *fixture = *state;
	struct call call = { 0 };

	run_program(fixture->etm);
	hold_up_worker(fixture);
	assert_int_equal(profiles_call(fixture->etm, &call), CALL_WAIT);
	restart(fixture, 0);
	profile_close(fixture->etm, &call);
	assert_false(is_saved(fixture));
	let_worker_finish(fixture);
	assert_true(is_saved(fixture));
	assert_null(fixture->etm->unsaved);
}

static void a_snapshot_does_not_wait_for_a_large_ranking(void **state)
{
	struct fixture *fixture = *state;
	const struct report_request request = { 0 };
	const struct etm_report *report;

	run_program(fixture->etm);
	hold_up_worker(fixture);
	report = etm_collector.report(fixture->etm, &request);
	assert_int_equal(report->branches.count, 0);
	assert_true(stores_are_lent(fixture->etm));
	let_worker_finish(fixture);
	report = etm_collector.report(fixture->etm, &request);
	assert_int_equal(report->branches.count, REPORT_ROWS);
	assert_int_equal(report->ranking.branch_rows[0].count, RANGES);
	assert_false(stores_are_lent(fixture->etm));
}

static void the_list_counts_what_is_saved_and_what_is_not_once_each(void **state)
{
	struct fixture *fixture = *state;
	const struct field_list *list;
	struct call call = { 0 };

	run_program(fixture->etm);
	stores_save(fixture->etm);
	stores_finish(fixture->etm);
	run_program(fixture->etm);
	hold_up_worker(fixture);
	assert_int_equal(profiles_call(fixture->etm, &call), CALL_WAIT);
	stores_save(fixture->etm);
	let_worker_finish(fixture);
	assert_int_equal(profiles_next(fixture->etm, &call), CALL_DONE);
	list = reply_field(&call, &profiles_reply_fields, "binaries");
	assert_int_equal(list->count, 1);
	assert_int_equal(((const struct binary_row *)list->items)->instructions,
			 RANGES * (RANGES + 1));
	assert_true(worker_serving_cpu_ns(fixture->environment.worker) > 0);
	profile_close(fixture->etm, &call);
}

/* Returns how often it had to wait for the worker. */
static int fetch_profile(struct fixture *fixture, const char *expected_line)
{
	CLEANUP(cleanup_free) void *parameters = memory_new(1, profile_parameter_fields.size);
	CLEANUP(buffer_free) struct buffer text = { 0 };
	struct call call = { parameters };
	int result = profile_call(fixture->etm, &call), waits = 0;

	for (;; result = profile_next(fixture->etm, &call)) {
		const struct field_bytes *piece = reply_field(&call, &profile_reply_fields, "data");

		assert_in_range(result, CALL_DONE, CALL_WAIT);
		if (result == CALL_WAIT) {
			waits++;
			stores_finish(fixture->etm);
			continue;
		}
		buffer_add(&text, piece->data, piece->size);
		if (result == CALL_DONE)
			break;
	}
	profile_close(fixture->etm, &call);
	assert_non_null(strstr(buffer_string(&text), expected_line));
	return waits;
}

static void a_profile_is_loaded_in_slices_and_written_by_the_worker(void **state)
{
	struct fixture *fixture = *state;

	run_program(fixture->etm);
	assert_in_range(fetch_profile(fixture, "\n9c40-9c40:10000\n"), 5, 20);
	run_program(fixture->etm);
	fetch_profile(fixture, "\n9c40-9c40:20000\n");
	restart(fixture, 0);
	stores_finish(fixture->etm);
	assert_int_equal(fetch_profile(fixture, "\n9c40-9c40:20000\n"), 1);
}

/* These two stand in for CoreSight and the decoder: a burst is one window. */
static sem_t window_comes;

int etm_capture_run(struct etm_capture *capture)
{
	return 0;
}

int recording_read(struct recording_reader *reader, int fd)
{
	sem_post(&window_comes);
	reader->take(reader->owner, &(struct etm_window){ RESULT_EMPTY });
	return 0;
}

static void wake(void *owner, uint64_t delay_ns)
{
}

static void a_window_waits_while_the_worker_has_its_store(void **state)
{
	struct fixture *fixture = *state;
	struct etm *etm = fixture->etm;

	sem_init(&window_comes, 0, 0);
	fixture->environment.wake = wake;
	/* The only thing that may end the turn below is the window. */
	event_base_loop(fixture->environment.loop, EVLOOP_NONBLOCK);
	hold_up_worker(fixture);
	stores_save(etm);
	etm->active = etm->present = true;
	bursts_tick(etm, 1);
	sem_wait(&window_comes);
	event_base_loop(fixture->environment.loop, EVLOOP_ONCE);
	assert_int_equal(etm_model_total(etm->model).windows, 0);

	let_worker_finish(fixture);
	while (etm->thread)
		event_base_loop(fixture->environment.loop, EVLOOP_ONCE);
	assert_int_equal(etm_model_total(etm->model).windows, 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_stop_saves_later_though_a_reload_has_switched_the_spool_off),
		TEST(a_window_waits_while_the_worker_has_its_store),
		TEST(a_snapshot_does_not_wait_for_a_large_ranking),
		TEST(the_list_counts_what_is_saved_and_what_is_not_once_each),
		TEST(a_profile_is_loaded_in_slices_and_written_by_the_worker),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
