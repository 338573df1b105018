/* The incidents that release a307db7 stored, through the store that the daemon opens them with. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/text.h"
#include "views/incident_store.h"

static void assert_trace_is_whole(const struct incident_store *store,
				  const struct incident *incident)
{
	CLEANUP(cleanup_close) int fd = incident_store_open_trace(store, incident->id);
	struct stat status;

	assert_int_equal(fstat(fd, &status), 0);
	assert_int_equal(status.st_size, incident->size_bytes);
}

static void a_rules_incident_and_a_mark_open_whole(void **state)
{
	static struct incident_store store;
	const struct incident *rule;
	const struct incident *mark;
	char folder[1024];

	snprintf(folder, sizeof(folder), "%s/tests/release/a307db7", getenv("HYPTRACED_SOURCE"));
	incident_store_open(&store, folder);
	assert_int_equal(store.unreadable, 0);
	assert_int_equal(store.count, 2);
	rule = &store.incidents[0];
	mark = &store.incidents[1];

	assert_string_equal(rule->trigger, "rule");
	assert_string_equal(rule->rule, "stuck_fence");
	assert_true(rule->critical);
	assert_int_equal(rule->unix_ns, 1798271756715362048);
	assert_string_equal(mark->text, "it stuttered, Büro");
	assert_string_equal(mark->kernel, "7.3.8-hyptraced");
	assert_int_equal(mark->uid, 0);
	assert_int_equal(mark->time_ns - mark->from_ns, 2000000000);
	assert_int_equal(mark->spans, 374);
	assert_int_equal(mark->troubles, 2);
	assert_trace_is_whole(&store, rule);
	assert_trace_is_whole(&store, mark);
	assert_int_equal(store.next_id, 3);
	incident_store_close(&store);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_rules_incident_and_a_mark_open_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
