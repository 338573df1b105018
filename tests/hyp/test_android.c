/*
 * The live source on a stand-in for Android's tracefs: plain files, with FIFOs for
 * the pipes. Pages and lines are constructed from the kernel's source, not recorded.
 */
#include <fcntl.h>
#include <ftw.h>
#include <stdarg.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include <event2/event.h>

#include "../support/check.h"
#include "common/clock.h"
#include "common/file.h"
#include "formats.h"
#include "hyp/source.h"
#include "rig.h"

#define COMMON "format:\n\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
#define PAGE_BYTES 65536

/* Ids vary by build and can be 0; the SMC's lies where a packed struct would not put it. */
enum { ENTER = 0, EXIT = 7, HCALL = 300, SMC = 2 };

struct rig {
	char root[64];
	const char *folder;
	const char *opener[4];
	struct environment environment;
	struct status status;
	struct model_rig parts;
	struct hyp_source *source;
	int pipe;
	unsigned char page[PAGE_BYTES];
	size_t used;
};

static PRINTF(3, 4) void put(const struct rig *rig, const char *text, const char *format, ...)
{
	char path[256];
	int length = snprintf(path, sizeof(path), "%s/%s/", rig->root, rig->folder);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path + length, sizeof(path) - length, format, arguments);
	va_end(arguments);
	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	assert_int_equal(text ? file_replace(path, text, strlen(text)) : mkfifo(path, 0600), 0);
}

static void put_event(const struct rig *rig, const char *name, int id, const char *rest)
{
	char format[512];

	snprintf(format, sizeof(format), "name: %s\nID: %d\n" COMMON "%s", name, id, rest);
	put(rig, format, "events/%s/%s/format", rig->folder, name);
	put(rig, "0\n", "events/%s/%s/enable", rig->folder, name);
}

static void expect_file(const struct rig *rig, const char *name, const char *expected)
{
	char text[32];

	file_read(text, sizeof(text), "%s/%s/%s", rig->root, rig->folder, name);
	assert_string_equal(text, expected);
}

static void ignore_wake(void *owner, uint64_t delay_ns)
{
}

static const struct hyp_report *await(struct rig *rig, uint64_t events)
{
	for (int i = 0; i < 30000 && (rig->status.starting || rig->parts.model->events < events);
	     i++) {
		usleep(1000);
		hyp_source_tick(rig->source, clock_now_ns());
	}
	assert_int_equal(rig->parts.model->events, events);
	return model_rig_report(&rig->parts);
}

/* The real opener serves it, as our child and with no privilege. */
static void open_source(struct rig *rig)
{
	rig->opener[0] = "../../hyptraced-opener";
	rig->opener[1] = "--stand-in";
	rig->opener[2] = rig->root;
	rig->environment = (struct environment){ .loop = event_base_new(),
						 .opener = rig->opener,
						 .wake = ignore_wake };
	rig->parts = model_rig_new();
	rig->source = hyp_source_new(&rig->environment, rig->parts.model, &rig->status);
	hyp_source_start(rig->source, &(struct hyp_source_settings){ .ring_bytes = 255 << 10 });
}

static void close_source(struct rig *rig)
{
	hyp_source_stop(rig->source, clock_now_ns());
	hyp_source_free(rig->source);
	model_rig_free(&rig->parts);
	event_base_free(rig->environment.loop);
}

static struct rig *start(const char *folder, const char *pipe)
{
	static struct rig rig;
	char path[256];

	rig = (struct rig){ .root = "/tmp/android-XXXXXX", .folder = folder };
	assert_non_null(mkdtemp(rig.root));
	put(&rig, "0\n", "tracing_on");
	put(&rig, "7\n", "buffer_size_kb");
	put(&rig, "", "trace");
	put(&rig, NULL, "per_cpu/cpu0/trace_pipe");
	if (strcmp(pipe, "trace_pipe") != 0)
		put(&rig, NULL, "per_cpu/cpu0/%s", pipe);
	put_event(&rig, "hyp_enter", ENTER, "print fmt: \" \",\n");
	put_event(&rig, "hyp_exit", EXIT, "print fmt: \" \",\n");
	put_event(&rig, "host_hcall", HCALL,
		  "\tfield:unsigned int id;\toffset:2;\tsize:4;\tsigned:0;\n\nprint fmt: "
		  "\"id=%u\", REC->id\n");
	put_event(&rig, "host_smc", SMC,
		  "\tfield:u64 id;\toffset:8;\tsize:8;\tsigned:0;\n\nprint fmt: \"id=%llu\", "
		  "REC->id\n");
	snprintf(path, sizeof(path), "%s/%s/per_cpu/cpu0/%s", rig.root, folder, pipe);
	rig.pipe = open(path, O_RDWR | O_CLOEXEC);

	open_source(&rig);
	await(&rig, 0);
	assert_int_equal(rig.status.state, STATE_RUNNING);
	expect_file(&rig, "tracing_on", "1");
	return &rig;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return remove(path);
}

static void stop(struct rig *rig)
{
	close_source(rig);
	expect_file(rig, "tracing_on", "0");
	expect_file(rig, "buffer_size_kb", "7");
	close(rig->pipe);
	nftw(rig->root, remove_entry, 8, FTW_DEPTH);
}

static void add(struct rig *rig, uint64_t value, size_t bytes)
{
	memcpy(rig->page + 16 + rig->used, &value, bytes);
	rig->used += bytes;
}

/* The caller adds the @more bytes that follow the id. */
static void add_record(struct rig *rig, uint32_t delta_ns, uint16_t id, size_t more)
{
	add(rig, delta_ns << 5, 4);
	add(rig, 4 + 2 + more, 4);
	add(rig, id, 2);
}

static void send_page(struct rig *rig, uint64_t time_ns, uint64_t lost)
{
	uint64_t header[] = { time_ns, rig->used | (lost ? 3ULL << 30 : 0) };

	add(rig, lost, 8);
	memcpy(rig->page, header, sizeof(header));
	assert_int_equal(file_write_all(rig->pipe, rig->page, sysconf(_SC_PAGESIZE)), 0);
	rig->used = 0;
}

static uint64_t time_for(const struct hyp_report *report, const char *name)
{
	const struct hyp_reason_report *reasons = report->reasons.items;

	for (size_t i = 0; i < report->reasons.count; i++)
		if (strcmp(reasons[i].reason, name) == 0)
			return reasons[i].windows[WINDOW_TOTAL].sums.hyp_ns;
	return UNKNOWN;
}

static void raw_pages_are_read_by_their_formats(void **state)
{
	struct rig *rig = start("hyp", "trace_pipe_raw");
	const struct hyp_report *report;

	expect_file(rig, "events/hyp/host_smc/enable", "1");
	add_record(rig, 0, ENTER, 0);
	add_record(rig, 3000, HCALL, 5);
	add(rig, 43, 5);
	add_record(rig, 703, EXIT, 0);
	add_record(rig, 50, ENTER, 0);
	/* A time extension of 2 << 27 and 5. */
	add(rig, 30 | 5 << 5, 4);
	add(rig, 2, 4);
	add_record(rig, 0, SMC, 14);
	add(rig, 0, 6);
	add(rig, 0xc4000001, 8);
	add_record(rig, 1, 999, 0);
	add_record(rig, 0, EXIT, 0);
	add_record(rig, 9, ENTER, 0);
	send_page(rig, clock_now_ns(), 0);
	add_record(rig, 0, EXIT, 0);
	send_page(rig, clock_now_ns() + NS_PER_S, 77);

	report = await(rig, 9);
	assert_int_equal(time_for(report, "host_hcall:43"), 3703);
	assert_int_equal(time_for(report, "host_smc:PSCI_CPU_SUSPEND"), (2 << 27) + 6);
	assert_int_equal(report->windows[WINDOW_TOTAL].sums.lost_events, 77);
	assert_int_equal(report->windows[WINDOW_TOTAL].sums.unpaired, 2);
	assert_int_equal(report->windows[WINDOW_TOTAL].sums.guest_ns, UNKNOWN);
	assert_int_equal(report->resolution_ns, 1);
	assert_string_equal(rig->parts.model->tally.others[0].name, "Unknown event id 999");
	stop(rig);
}

static void a_damaged_page_breaks_the_stay_and_nothing_else(void **state)
{
	struct rig *rig = start("hypervisor", "trace_pipe_raw");
	const struct hyp_report *report;

	add_record(rig, 0, ENTER, 0);
	add_record(rig, 1, EXIT, 60000);
	send_page(rig, clock_now_ns(), 0);
	add_record(rig, 0, EXIT, 0);
	add_record(rig, 1, ENTER, 0);
	add_record(rig, 285, EXIT, 0);
	send_page(rig, clock_now_ns(), 0);

	report = await(rig, 4);
	assert_int_equal(time_for(report, "unknown"), 285);
	assert_int_equal(report->odd_lines, 1);
	stop(rig);
}

/* Early Android 16 has text in the raw pipe too. */
static void text_is_read_from_either_pipe_across_reads(void **state)
{
	static const char *const pipes[] = { "trace_pipe", "trace_pipe_raw" };

	for (size_t i = 0; i < ARRAY_SIZE(pipes); i++) {
		struct rig *rig = start("hypervisor", pipes[i]);

		dprintf(rig->pipe,
			"[000]\t    5.000001: hyp_enter  \n[000]\t    5.000002: host_me");
		await(rig, 1);
		dprintf(rig->pipe, "m_abort esr=0x7 addr=0x1\n[000]\t    5.000012: hyp_exit  \n");
		assert_int_equal(time_for(await(rig, 3), "host_mem_abort"), 11000);
		assert_non_null(strstr(rig->status.provider, "hypervisor text"));
		stop(rig);
	}
}

static int watch_folder(const struct rig *rig)
{
	int inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	char path[256];

	snprintf(path, sizeof(path), "%s/%s", rig->root, rig->folder);
	inotify_add_watch(inotify, path, IN_MODIFY);
	snprintf(path, sizeof(path), "%s/%s/per_cpu/cpu0", rig->root, rig->folder);
	inotify_add_watch(inotify, path, IN_CLOSE_NOWRITE);
	return inotify;
}

/*
 * Plain files have no rules, so Android 16's are applied to what was done to them: the
 * ring is unloaded if it is empty when a pipe closes or tracing stops, and never else.
 */
static bool is_unloaded(int inotify, bool empty)
{
	_Alignas(struct inotify_event) char events[4096];
	ssize_t length = read(inotify, events, sizeof(events));
	bool unloaded = false;

	for (ssize_t at = 0; at < length;) {
		const struct inotify_event *event = (const void *)(events + at);

		unloaded |= empty && event->mask & IN_CLOSE_NOWRITE;
		empty |= strcmp(event->name, "trace") == 0;
		at += (ssize_t)(sizeof(*event) + event->len);
	}
	return unloaded;
}

static void android_16_lets_it_start_twice(void **state)
{
	struct rig *rig = start("hypervisor", "trace_pipe_raw");
	CLEANUP(cleanup_close) int inotify = watch_folder(rig);

	close_source(rig);
	assert_true(is_unloaded(inotify, false));

	/* As another tool leaves it. This file cannot change of itself, so it stays busy. */
	put(rig, "7 (loaded)\n", "buffer_size_kb");
	open_source(rig);
	assert_true(is_unloaded(inotify, true));
	assert_non_null(strstr(rig->status.reason, "busy"));
	close_source(rig);

	put(rig, "7 (unloaded)\n", "buffer_size_kb");
	open_source(rig);
	await(rig, 0);
	assert_int_equal(rig->status.state, STATE_RUNNING);
	stop(rig);
}

static void an_empty_raw_read_is_not_the_end(void **state)
{
	struct rig *rig = start("hyp", "trace_pipe_raw");
	char path[256];

	/* With no writer, a FIFO reads as empty. */
	snprintf(path, sizeof(path), "%s/hyp/per_cpu/cpu0/trace_pipe_raw", rig->root);
	close(rig->pipe);
	usleep(100000);
	rig->pipe = open(path, O_RDWR | O_CLOEXEC);
	add_record(rig, 0, ENTER, 0);
	add_record(rig, 285, EXIT, 0);
	send_page(rig, clock_now_ns(), 0);
	assert_int_equal(time_for(await(rig, 2), "unknown"), 285);
	assert_int_equal(rig->status.state, STATE_RUNNING);
	stop(rig);
}

/* Loading the ring is what sets the clock there, and emptying `trace` what frees it. */
static void only_a_ring_whose_clock_is_set_once_is_loaded_anew(void **state)
{
	static const char *const folders[] = { "hyp", "hypervisor" };

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		struct rig *rig = start(folders[i], "trace_pipe_raw");
		uint64_t due_ns = hyp_source_tick(rig->source, clock_now_ns());

		assert_int_equal(due_ns <= clock_now_ns() + 300 * NS_PER_S, i == 0);
		hyp_source_tick(rig->source, clock_now_ns() + 301 * NS_PER_S);
		await(rig, 0);
		expect_file(rig, "trace", i == 0 ? "0" : "");
		expect_file(rig, "tracing_on", "1");
		assert_int_equal(rig->parts.model->breaks, i == 0);
		assert_int_equal(rig->status.state, STATE_RUNNING);
		stop(rig);
	}
}

/* The hypercall that stops tracing logs its enter and no exit. */
static void a_cpu_on_which_another_tool_stopped_tracing_is_covered_again(void **state)
{
	struct rig *rig = start("hypervisor", "trace_pipe_raw");
	uint64_t stopped_ns = clock_now_ns();

	assert_int_equal(file_write("0", "%s/hypervisor/tracing_on", rig->root), 0);
	while (!rig->parts.model->breaks || rig->parts.model->pause.to_ns == NEVER) {
		event_base_loop(rig->environment.loop, EVLOOP_NONBLOCK);
		hyp_source_tick(rig->source, clock_now_ns());
	}
	add_record(rig, 0, ENTER, 0);
	send_page(rig, stopped_ns, 0);
	await(rig, 1);
	hyp_source_tick(rig->source, clock_now_ns() + 3 * NS_PER_S);
	assert_int_equal(rig->parts.model->cpus[0]->phase, HYP_PHASE_FRESH);
	stop(rig);
}

static void the_formats_of_real_kernels_are_understood(void **state)
{
	static const char *const folders[] = { "hyp", "hypervisor" };

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		struct hyp_layout *layout;
		char path[512];

		snprintf(path, sizeof(path), "%s/captures/hyp/android/%s/events/%s",
			 getenv("HYPTRACED_SHARED") ?: "", folders[i], folders[i]);
		if (!file_exists("%s", path))
			skip();
		layout = layout_of_folder(path);
		assert_non_null(layout);
		hyp_layout_free(layout);
	}
}

static void a_kernel_without_the_source_says_what_would_give_it(void **state)
{
	static struct rig rig = { .root = "." };

	open_source(&rig);
	close_source(&rig);
	assert_int_equal(rig.status.state, STATE_UNAVAILABLE);
	assert_non_null(strstr(rig.status.remedy, "mount -t tracefs"));

	assert_int_equal(file_replace("tracing_on", "1\n", 2), 0);
	open_source(&rig);
	close_source(&rig);
	assert_int_equal(rig.status.state, STATE_NOT_APPLICABLE);
	assert_non_null(strstr(rig.status.remedy, "CONFIG_NVHE_EL2_DEBUG"));
	unlink("tracing_on");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(raw_pages_are_read_by_their_formats),
		cmocka_unit_test(a_damaged_page_breaks_the_stay_and_nothing_else),
		cmocka_unit_test(text_is_read_from_either_pipe_across_reads),
		cmocka_unit_test(android_16_lets_it_start_twice),
		cmocka_unit_test(an_empty_raw_read_is_not_the_end),
		cmocka_unit_test(only_a_ring_whose_clock_is_set_once_is_loaded_anew),
		cmocka_unit_test(a_cpu_on_which_another_tool_stopped_tracing_is_covered_again),
		cmocka_unit_test(the_formats_of_real_kernels_are_understood),
		cmocka_unit_test(a_kernel_without_the_source_says_what_would_give_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
