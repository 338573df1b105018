/* Lines, patterns and formats. The texts are as kernels and trace-cmd print them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "formats/line.h"
#include "kernel/binding.h"
#include "kernel/page.h"

#define COMMON "format:\n\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"

static const struct event_shape shapes[] = {
	{ "dma_fence",
	  "signaled",
	  0,
	  "driver=%s timeline=%s context=%u seqno=%u",
	  { { "driver", 0 }, { "timeline", 1 }, { "context", 2 }, { "seqno", 3 } } },
	{ "drm",
	  "commit",
	  1,
	  "file=%x, pid=%d, on=%{no|now}, crtcs={%l}",
	  { { "file", 0 }, { NULL, 1 }, { "on", 2 }, { "crtcs", 3 } } },
	{ "kvm", "exit", 2, "reason %y rip %x", { { "reason", 0 }, { "rip", 1 } } },
	{ "kvm", "exit", 3, "reason %y", { { "reason", 0 } } },
	{ 0 },
};

static struct event_strings strings;
static struct trace_line parts;
static struct trace_event event;

static void every_prefix_is_read(void **state)
{
	static const struct {
		const char *line, *comm;
		uint32_t tgid;
		uint64_t time_ns, step_ns;
		bool in_interrupt;
	} cases[] = {
		{ "   a b-c-12    [003] d.h3.  2.000001: e: x", "a b-c", 0, 2000001000, 1000,
		  true },
		{ "t-12  ( 3214) [003] ....   2.000001: e: x", "t", 3214, 2000001000, 1000, false },
		{ " <...>-12 (-------) [003] d.s4. 2.000000001: e: x", "", 0, 2000000001, 1, true },
		{ " [1] (x)-12 [003]  2144218000: e:     x", "[1] (x)", 0, 2144218000, 1, false },
		{ "gpu:             Xorg-12    [003] 2.5: e: x", "Xorg", 0, 2500000000, 100000000,
		  false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_true(line_parse_event(cases[i].line, &parts, &event));
		assert_string_equal(event.comm, cases[i].comm);
		assert_int_equal(event.pid, 12);
		assert_int_equal(event.cpu, 3);
		assert_int_equal(event.tgid, cases[i].tgid);
		assert_int_equal(event.time_ns, cases[i].time_ns);
		assert_int_equal(event.resolution_ns, cases[i].step_ns);
		assert_int_equal(event.in_interrupt, cases[i].in_interrupt);
		assert_string_equal(parts.name, "e");
		assert_string_equal(parts.text, "x");
	}
	assert_false(line_parse_event("t-12 [4096] 2.5: e: x", &parts, &event));
	assert_false(line_parse_event("t-12 [003] 99999999999.5: e: x", &parts, &event));
}

static void plugins_words_become_the_kernels(void **state)
{
	static const char *const cases[][2] = {
		{ "sched_switch: a:b:1 [120] S ==> swapper/3:0 [98]",
		  "prev_comm=a:b prev_pid=1 prev_prio=120 prev_state=S ==> next_comm=swapper/3 "
		  "next_pid=0 next_prio=98" },
		{ "sched_wakeup: a b:7 [120] success=1 CPU:003",
		  "comm=a b pid=7 prio=120 target_cpu=3" },
		{ "kvm_exit: reason EXIT_NPF rip 0x1000 info 1 2", "vcpu 0 reason npf rip 0x1000" },
		{ "kvm_exit: reason EXIT_IOIO rip 0x1 info 1 2", "vcpu 0 reason io rip 0x1" },
		{ "kvm_entry: CAN'T FIND FIELD \"vcpu_id\"<CANT FIND FIELD rip>PC: 0x1",
		  "PC: 0x1" },
		{ "sys_ioctl(fd: 5, cmd: 0xae80, arg: 0)", "fd: 5, cmd: 0xae80, arg: 0" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char line[256];

		snprintf(line, sizeof(line), "t-1 [000] 1.0: %s", cases[i][0]);
		assert_true(line_parse_event(line, &parts, &event));
		line_reword(&parts);
		assert_string_equal(parts.text, cases[i][1]);
	}
}

static void a_name_cannot_forge_fields_or_lines(void **state)
{
	struct trace_event written = { shapes, 1000000001, 1, 2, 3, 4, "#\n", true };
	char line[EVENT_LINE_BYTES];

	event_set_text(&written, 0, "");
	event_set_text(&written, 1, "x context=1 seqno=2");
	event_set_number(&written, 2, UINT64_MAX - 1);
	event_set_number(&written, 3, 9);
	trace_event_print(&written, line);
	assert_null(strchr(line, '\n'));
	assert_true(line_parse_event(line, &parts, &event));
	assert_true(pattern_match(shapes, parts.text, &event, &strings));
	assert_string_equal(event_text(&event, 0), "");
	assert_string_equal(event_text(&event, 1), "x context=1 seqno=2");
	assert_int_equal(event_number(&event, 2), UINT64_MAX - 1);
	assert_int_equal(event_number(&event, 3), 9);
	assert_int_equal(event.time_ns, 1000000001);
	assert_int_equal(event.tgid, 4);
	assert_true(event.in_interrupt);
}

static void each_conversion_is_read(void **state)
{
	assert_true(pattern_match(&shapes[1],
				  "file=00000000245c3f0c, pid=    -5, on=now, crtcs={0x0,0x2}",
				  &event, &strings));
	assert_int_equal(event_number(&event, 0), 0x245c3f0c);
	assert_int_equal(event_number(&event, 1), -5);
	assert_int_equal(event_number(&event, 2), 1);
	assert_int_equal(event_number(&event, 3), 5);
	assert_int_equal(event_number(&event, 4), UNKNOWN);
	assert_false(pattern_match(shapes,
				   "driver=a timeline=b context=18446744073709551616 seqno=1",
				   &event, &strings));
	assert_false(
		pattern_match(shapes, "driver=a timeline=b context=1 seqno=", &event, &strings));
}

static const char *name_of(const struct binding *binding, uint32_t reason, int32_t isa)
{
	const uint32_t record[] = { 7, 1, reason, (uint32_t)isa };

	assert_true(binding_read(binding, record, sizeof(record), &event, &strings));
	assert_int_equal(event_number(&event, 0), reason);
	return event_text(&event, 0);
}

static void the_format_picks_the_shape_and_names_the_numbers(void **state)
{
	static const char format[] =
		"name: exit\nID: 7\n" COMMON "\tfield:u32 reason;\toffset:8;\tsize:4;\tsigned:0;\n"
		"\tfield:int isa;\toffset:12;\tsize:4;\tsigned:1;\n\n"
		"print fmt: \"reason %s%s\", REC->isa < 0 ? \"error\" : ((REC->isa == 1) ? "
		"__print_symbolic(REC->reason & 0xffff, { (((0x0cUL))), \"H\" \"LT\" }) : "
		"__print_symbolic(REC->reason, { 0x040 + 1, \"DB excp\" }, { -1ull, \"invalid\" "
		"})), "
		"REC->reason & 0x10000 ? \"+\" : \"\"\n";
	struct binding *binding = binding_new(shapes, "kvm", format, strlen(format));

	assert_int_equal(binding_shape(binding)->kind, 3);
	assert_string_equal(name_of(binding, 0x1000c, 1), "HLT+");
	assert_string_equal(name_of(binding, 0x41, 2), "DB excp");
	assert_string_equal(name_of(binding, 0x41, 1), "0x41");
	assert_string_equal(name_of(binding, UINT32_MAX, 2), "invalid+");
	assert_string_equal(name_of(binding, 0, -4), "error");
	assert_false(binding_read(binding, "short", 5, &event, &strings));
	binding_free(binding);
}

static void a_dynamic_array_stays_within_its_record(void **state)
{
	static const char format[] =
		"name: commit\nID: 8\n" COMMON "\tfield:u32 file;\toffset:8;\tsize:4;\tsigned:0;\n"
		"\tfield:bool on;\toffset:12;\tsize:1;\tsigned:0;\n"
		"\tfield:__data_loc u32[] crtcs;\toffset:16;\tsize:4;\tsigned:0;\n\nprint fmt: "
		"\"\"\n";
	const uint32_t record[] = { 8, 1, 0, 0, 400 << 16 | 20, 1, 3 };
	struct binding *binding = binding_new(shapes, "drm", format, strlen(format));

	assert_true(binding_read(binding, record, sizeof(record), &event, &strings));
	assert_int_equal(event_number(&event, 3), 1 << 1 | 1 << 3);
	assert_int_equal(event_number(&event, 1), UNKNOWN);
	binding_free(binding);
}

/* As kernel/trace/ring_buffer.c lays it out. */
static void a_page_gives_its_times_and_its_loss(void **state)
{
	/* clang-format off */
	const uint32_t page[] = {
		1000, 0, 3U << 30 | 52, 0,
		5 << 5 | 1, 0xa,	/* 4 bytes, 5 ns on */
		1 << 5 | 30, 1,		/* 2^27 + 1 ns on */
		2 << 5 | 29, 4,		/* discarded, 2 ns on */
		0, 8, 0xb,		/* a long form, of 4 bytes */
		77 << 5 | 31, 0,	/* the time is 77 */
		1, 0xc,
		42, 0,			/* lost before the page */
	};
	/* clang-format on */
	const uint64_t times[] = { 1005, 1008 + (1 << 27), 77 };
	struct page_cursor cursor = {};

	page_open(&cursor, &(struct page_layout){ sizeof(page), 16 }, page, sizeof(page));
	assert_int_equal(cursor.lost, 42);
	for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
		assert_true(page_next(&cursor));
		assert_int_equal(cursor.time_ns, times[i]);
		assert_int_equal(cursor.record_bytes, 4);
		assert_int_equal(cursor.record[0], 0xa + i);
	}
	assert_false(page_next(&cursor));
	assert_false(cursor.damaged);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_prefix_is_read),
		cmocka_unit_test(plugins_words_become_the_kernels),
		cmocka_unit_test(a_name_cannot_forge_fields_or_lines),
		cmocka_unit_test(each_conversion_is_read),
		cmocka_unit_test(the_format_picks_the_shape_and_names_the_numbers),
		cmocka_unit_test(a_dynamic_array_stays_within_its_record),
		cmocka_unit_test(a_page_gives_its_times_and_its_loss),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
