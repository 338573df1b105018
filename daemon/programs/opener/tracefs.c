/* The operations on our tracefs instances, and on KVM's names for its exits. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "common/file.h"
#include "kernel/opener_tracefs.h"
#include "programs/opener/ops.h"

static const struct {
	const char *file;
	const char *value;
	bool optional;
} settings[] = {
	{ "tracing_on", "0" },
	{ "set_event", "" },
	{ "set_event_pid", "", true },
	{ "set_event_notrace_pid", "", true },
	{ "current_tracer", "nop", true },
	{ "trace_clock", "boot" },
	/* Else poll() sleeps until a ring is half full. */
	{ "buffer_percent", "0", true },
	/* A new instance copies the options of the top one, whatever they are. */
	{ "options/overwrite", "1" },
	{ "options/disable_on_free", "1" },
	{ "options/record-cmd", "1", true },
	{ "options/stacktrace", "0", true },
	{ "options/userstacktrace", "0", true },
	{ "options/event-fork", "0", true },
	{ "trace", "" },
};

/* The daemon reads these to notice another tool. */
static const char *const watched[] = {
	"tracing_on",
	"trace_clock",
	"current_tracer",
	"tracing_cpumask",
	"buffer_percent",
	"set_event_pid",
	"set_event_notrace_pid",
	"options/overwrite",
	"per_cpu/cpu0/buffer_size_kb",
};

static void name_instance(char path[PATH_MAX], const struct op_request *op, uint32_t part)
{
	snprintf(path, PATH_MAX, "%s/instances/hyptraced-%s", op->tracefs,
		 instance_plans[part].domain);
}

static int find_instance(char path[PATH_MAX], struct op_request *op)
{
	const struct tracefs_request *request = op->body;

	if (request->part >= ARRAY_SIZE(instance_plans) ||
	    request->ring_bytes > INSTANCE_RING_LIMIT_BYTES)
		return op_fail(op, -EINVAL, "no such instance, or a ring of over 64 MiB");
	name_instance(path, op, request->part);
	return 0;
}

static int set(struct op_request *op, const char *path, const char *file, const char *value)
{
	int result = file_write(value, "%s/%s", path, file);

	return result ? op_fail(op, result, "cannot set %s/%s: %s", path, file, strerror(-result)) :
			0;
}

static int configure(struct op_request *op, const char *path)
{
	const struct tracefs_request *request = op->body;
	char size[16];

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		int result = set(op, path, settings[i].file, settings[i].value);

		if (result && !settings[i].optional)
			return result;
	}
	snprintf(size, sizeof(size), "%u", request->ring_bytes >> 10);
	return set(op, path, "buffer_size_kb", size) ?: set(op, path, "tracing_on", "1");
}

/* Writing to `trace` empties the rings and their counters, so nothing else would show it. */
static int give_emptied(struct op_request *op, const char *path)
{
	int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	char trace[PATH_MAX];

	if (fd < 0)
		return op_open(op, O_RDONLY, "/dev/null");
	snprintf(trace, sizeof(trace), "%s/trace", path);
	inotify_add_watch(fd, trace, IN_CLOSE_WRITE | IN_MODIFY);
	return op_give(op, fd);
}

/* Also of CPUs that are not online yet, which then need no second request. */
static int give_cpus(struct op_request *op, const char *path)
{
	struct instance_answer *answer = op->answer;
	int result = 0;

	for (unsigned int cpu = 0;
	     !result && cpu < CPU_LIMIT && file_exists("%s/per_cpu/cpu%u", path, cpu); cpu++) {
		result = op_open(op, O_RDONLY | O_NONBLOCK, "%s/per_cpu/cpu%u/trace_pipe_raw", path,
				 cpu);
		result = result ?: op_open(op, O_RDONLY, "%s/per_cpu/cpu%u/stats", path, cpu);
		answer->cpu_count++;
	}
	return result;
}

static int give_files(struct op_request *op, const char *path)
{
	struct instance_answer *answer = op->answer;
	int result = op_open(op, O_WRONLY, "%s/free_buffer", path) ?: give_emptied(op, path);

	result = result ?: op_open(op, O_RDONLY, "%s/saved_cmdlines", op->tracefs);
	result = result ?: op_open(op, O_RDONLY, "%s/events/header_page", path);
	result = result ?: op_open(op, O_RDONLY, "%s/set_event", path);
	for (size_t i = 0; !result && i < ARRAY_SIZE(watched); i++)
		answer->setting_count += !op_open(op, O_RDONLY, "%s/%s", path, watched[i]);
	op->answer_bytes = sizeof(*answer);
	return result ?: give_cpus(op, path);
}

/* While someone holds one of its files it cannot go, but it can cost nothing. */
static void remove_instance(const char *path)
{
	if (rmdir(path) < 0 && errno == EBUSY) {
		file_write("0", "%s/tracing_on", path);
		file_write("", "%s/set_event", path);
	}
}

static int serve_instance(struct op_request *op)
{
	char path[PATH_MAX];
	int result = find_instance(path, op);

	if (result)
		return result;
	/* One that is left has unknown settings; only if it is held open must we reuse it. */
	rmdir(path);
	if (mkdir(path, 0700) < 0 && errno != EEXIST)
		return op_fail(op, -errno, "cannot make %s: %m", path);
	result = configure(op, path) ?: give_files(op, path);
	if (result) {
		op_take_back(op, 0);
		remove_instance(path);
	}
	return result;
}

/* An event whose filter is refused stays with us. */
static int give_event(struct op_request *op, const char *instance,
		      const struct instance_event *event)
{
	size_t before = op->fd_count;
	char path[PATH_MAX];
	int result;

	snprintf(path, sizeof(path), "%s/events/%s/%s", instance, event->system, event->name);
	result = file_write(event->filter ?: "0", "%s/filter", path);
	result = (event->filter ? result : 0) ?: op_open(op, O_RDONLY, "%s/format", path);
	result = result ?: op_open(op, O_RDONLY, "%s/filter", path);
	result = result ?: op_open(op, O_RDWR, "%s/enable", path);
	if (result)
		op_take_back(op, before);
	return result;
}

static int serve_events(struct op_request *op)
{
	const struct tracefs_request *request = op->body;
	uint64_t *present = op->answer;
	char path[PATH_MAX];
	int result = find_instance(path, op);

	for (size_t i = 0; !result && instance_plans[request->part].events[i].name; i++)
		if (!give_event(op, path, &instance_plans[request->part].events[i]))
			*present |= 1ULL << i;
	op->answer_bytes = sizeof(*present);
	return result;
}

static int serve_restore(struct op_request *op)
{
	const struct tracefs_request *request = op->body;
	char path[PATH_MAX];

	for (uint32_t part = 0; part < ARRAY_SIZE(instance_plans); part++) {
		name_instance(path, op, part);
		if (request->part == part || request->part == PART_ALL)
			remove_instance(path);
	}
	if (request->part == PART_REMOTE || request->part == PART_ALL)
		remote_restore(op);
	return 0;
}

static int serve_kvm_exit(struct op_request *op)
{
	return op_open(op, O_RDONLY, "%s/events/kvm/kvm_exit/format", op->tracefs);
}

const struct opener_op instance_op = { "instance", sizeof(struct tracefs_request), serve_instance };
const struct opener_op events_op = { "events", sizeof(struct tracefs_request), serve_events };
const struct opener_op restore_op = { "restore", sizeof(struct tracefs_request), serve_restore };
const struct opener_op kvm_exit_op = { "kvm_exit", 0, serve_kvm_exit };
