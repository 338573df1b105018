/* Incidents on disk: restarts, crashes, the quota and a write that fails. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>
#include <errno.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>

#include "common/file.h"
#include "common/text.h"
#include "views/incident_store.h"

#define TRACE_BYTES 1000
#define WHY "{\"vm\":{\"verdict\":\"web stalled.\",\"stall_ns\":5}}"

struct fixture {
	char folder[64];
	struct incident_store store;
};

static int set_up(void **state)
{
	struct fixture *fixture = *state = calloc(1, sizeof(*fixture));

	TEXT_SET(fixture->folder, "/tmp/hyptraced-store-XXXXXX");
	assert_non_null(mkdtemp(fixture->folder));
	incident_store_open(&fixture->store, fixture->folder);
	return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

static int tear_down(void **state)
{
	CLEANUP(cleanup_free) struct fixture *fixture = *state;

	incident_store_close(&fixture->store);
	return nftw(fixture->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static int save(struct incident_store *store, const char *trigger, uint64_t quota_bytes)
{
	struct buffer trace = {};
	struct incident incident;
	int result;

	field_clear(&incident_fields, &incident);
	TEXT_SET(incident.trigger, trigger);
	TEXT_SET(incident.text, "a \"note\"");
	buffer_printf(&trace, "%*s", TRACE_BYTES, "");
	incident.why = strdup(WHY);
	incident_store_save(store, &incident, &trace, quota_bytes);
	while ((result = incident_store_poll(store)) == -EINPROGRESS)
		usleep(1000);
	return result;
}

static void restart(struct fixture *fixture)
{
	incident_store_close(&fixture->store);
	incident_store_open(&fixture->store, fixture->folder);
}

static void plant(const struct incident_store *store, const char *name, const char *text)
{
	CLEANUP(cleanup_fclose) FILE *file = NULL;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", store->folder, name);
	file = fopen(path, "we");
	assert_non_null(file);
	fputs(text, file);
}

static void a_restart_keeps_the_whole_and_the_foreign_and_removes_the_half(void **state)
{
	struct incident_store *store = &((struct fixture *)*state)->store;

	assert_int_equal(save(store, "mark", UINT64_MAX), 0);
	plant(store, "2.pftrace", "a crash came before its description");
	plant(store, "7.json", "{\"format\": 2, \"id\": 7, \"size_bytes\": 1}");
	plant(store, "7.pftrace", "x");
	plant(store, "3.pftrace.partial", "a crash came while it was written");
	restart(*state);
	assert_int_equal(store->count, 1);
	assert_string_equal(store->incidents[0].text, "a \"note\"");
	assert_string_equal(store->incidents[0].why, WHY);
	assert_int_equal(store->incidents[0].uid, UNKNOWN);
	assert_int_equal(store->unreadable, 1);
	assert_int_equal(store->next_id, 8);
	assert_false(file_exists("%s/2.pftrace", store->folder));
	assert_false(file_exists("%s/3.pftrace.partial", store->folder));
	assert_true(file_exists("%s/7.pftrace", store->folder));
}

static void marks_do_not_push_out_what_a_rule_found(void **state)
{
	struct incident_store *store = &((struct fixture *)*state)->store;

	for (int i = 1; i <= 6; i++)
		assert_int_equal(save(store, i == 1 ? "rule" : "mark", 3 * TRACE_BYTES), 0);
	restart(*state);
	assert_int_equal(store->count, 3);
	assert_int_equal(store->incidents[0].id, 1);
	assert_int_equal(store->incidents[1].id, 5);
	assert_int_equal(incident_store_open_trace(store, 4), -ENOENT);
}

static void their_number_has_a_limit_and_the_newest_outlasts_any_quota(void **state)
{
	struct incident_store *store = &((struct fixture *)*state)->store;
	char name[32], text[64];

	assert_int_equal(save(store, "rule", UINT64_MAX), 0);
	for (int id = 2; id <= INCIDENT_LIMIT; id++) {
		snprintf(text, sizeof(text), "{\"format\": 1, \"id\": %d, \"size_bytes\": 1}", id);
		snprintf(name, sizeof(name), "%d.json", id);
		plant(store, name, text);
		snprintf(name, sizeof(name), "%d.pftrace", id);
		plant(store, name, "x");
	}
	restart(*state);
	assert_int_equal(save(store, "rule", UINT64_MAX), 0);
	assert_int_equal(store->count, INCIDENT_LIMIT);
	assert_int_equal(store->incidents[0].id, 2);
	assert_int_equal(save(store, "rule", 1), 0);
	assert_int_equal(store->count, 1);
	restart(*state);
	assert_int_equal(store->count, 1);
	assert_int_equal(store->incidents[0].id, INCIDENT_LIMIT + 2);
}

static void a_failed_write_loses_nothing(void **state)
{
	struct incident_store *store = &((struct fixture *)*state)->store;
	char drafts[PATH_MAX];
	struct rlimit usual;
	int result;

	assert_int_equal(save(store, "rule", TRACE_BYTES), 0);
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &usual);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ TRACE_BYTES / 2, usual.rlim_max });
	result = save(store, "rule", TRACE_BYTES);
	setrlimit(RLIMIT_FSIZE, &usual);
	assert_int_equal(result, -EFBIG);
	snprintf(drafts, sizeof(drafts), "%s/2.*", store->folder);
	assert_int_equal(glob(drafts, 0, NULL, &(glob_t){ 0 }), GLOB_NOMATCH);
	restart(*state);
	assert_int_equal(store->count, 1);
	assert_int_equal(store->incidents[0].id, 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_restart_keeps_the_whole_and_the_foreign_and_removes_the_half),
		TEST(marks_do_not_push_out_what_a_rule_found),
		TEST(their_number_has_a_limit_and_the_newest_outlasts_any_quota),
		TEST(a_failed_write_loses_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
