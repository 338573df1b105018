/* The method Record, with the test as both the source and a slow reader. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>
#include <errno.h>
#include <string.h>

#include "kernel/event.h"
#include "views/recorder.h"
#include "views/recorder_parts.h"

#define LINES 20000
#define LINE_BYTES 1000

static void ignore_wake(void *owner, uint64_t delay_ns)
{
}

static const void *reply_field(const struct call *call, const char *name)
{
	return field_value(field_find(&record_piece_fields, name, strlen(name)), call->reply);
}

/* Each line's time is its number, from 1. */
static uint64_t read_in_order(const struct field_bytes *lines, uint64_t last)
{
	const char *end = (const char *)lines->data + lines->size;

	for (const char *at = lines->data; at < end; at = strchr(at, '\n') + 1)
		assert_int_equal(strtoull(at, NULL, 10), ++last);
	return last;
}

static void a_reader_that_falls_behind_gets_a_shorter_recording_with_no_hole(void **state)
{
	static struct recorder recorder;
	const uint64_t endless = UNKNOWN;
	struct hub hub = { .environment = { .live = true, .wake = ignore_wake } };
	struct call call = { .parameters = &endless }, second = call;
	char line[LINE_BYTES];
	uint64_t last = 0;

	recorder.hub = &hub;
	memset(line, 'x', sizeof(line));
	assert_int_equal(record_call(&recorder, &call), CALL_MORE);
	assert_int_equal(record_call(&recorder, &second), -EBUSY);
	record_close(&recorder, &second);
	for (uint64_t time_ns = 1; time_ns <= LINES; time_ns++)
		hub.environment.tap(hub.environment.tap_owner, time_ns, line, sizeof(line));

	recording_tick(&recorder, recording_tick(&recorder, 0));
	assert_null(hub.environment.tap);
	while (record_next(&recorder, &call) == CALL_MORE)
		last = read_in_order(reply_field(&call, "lines"), last);
	assert_in_range(last, 8000, LINES - 1);
	assert_int_equal(*(const uint64_t *)reply_field(&call, "to_ns"), last);
	assert_true(*(const bool *)reply_field(&call, "overflowed"));
	record_close(&recorder, &call);
	assert_null(recorder.recording);
}

static const struct status *status_of(void *self)
{
	return self;
}

static void it_begins_once_the_sources_have_started_or_half_a_minute_is_over(void **state)
{
	static struct recorder recorder;
	static const struct event_shape shapes[1];
	const struct collector_ops ops = { .shapes = shapes, .status = status_of };
	const uint64_t endless = UNKNOWN;
	struct status status;
	struct hub hub = { .environment = { .live = true, .wake = ignore_wake },
			   .collectors = { { &ops, &status } },
			   .collector_count = 1 };

	recorder.hub = &hub;
	for (int stuck = 0; stuck <= 1; stuck++) {
		struct call call = { .parameters = &endless };

		status.starting = true;
		assert_int_equal(record_call(&recorder, &call), CALL_WAIT);
		assert_null(hub.environment.tap);
		status.starting = stuck;
		call.now_ns = stuck ? recording_tick(&recorder, 0) : 0;
		assert_int_equal(record_next(&recorder, &call), CALL_MORE);
		assert_non_null(hub.environment.tap);
		record_close(&recorder, &call);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_reader_that_falls_behind_gets_a_shorter_recording_with_no_hole),
		cmocka_unit_test(it_begins_once_the_sources_have_started_or_half_a_minute_is_over),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
