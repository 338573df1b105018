/* The item "etm": one CPU's trace event, with those that strobe it and track its code. */
#include "programs/opener/perf_etm.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>

#include "common/file.h"
#include "etm/machine.h"

#define CPU_CYCLES 0x11
#define TRCEXTOUT1 0x4011
#define LEAST_PERIOD 10000

enum { AUX_START_PAUSED = 1, AUX_PAUSE = 2, AUX_RESUME = 4 };

/* Debian 12's header lacks aux_action, and later ones are longer. */
union attr {
	struct perf_event_attr perf;
	struct {
		uint8_t before[116];
		uint32_t aux_action;
	};
};

struct opening {
	struct op_request *op;
	const struct etm_request *request;
	int cgroup_fd;
};

/* By the PMU's format folder, since the bits have moved between kernels. */
static bool set_term(union attr *attr, const char *term, uint64_t value)
{
	char text[64], *colon;
	unsigned long shift;

	if (file_read(text, sizeof(text), ETM_PMU "/format/%s", term) <= 0 ||
	    !(colon = strchr(text, ':')))
		return false;
	shift = strtoul(colon + 1, NULL, 10) % 64;
	if (colon[-1] == '2')
		attr->perf.config2 |= value << shift;
	else if (colon[-1] == '1')
		attr->perf.config1 |= value << shift;
	else
		attr->perf.config |= value << shift;
	return true;
}

/* The number that ends a file such as "configid=0x12"; UNKNOWN if there is no such file. */
static uint64_t read_number(const char *folder, const char *name)
{
	char text[64], *equals;

	if (file_read(text, sizeof(text), "%s/%s", folder, name) <= 0)
		return UNKNOWN;
	equals = strchr(text, '=');
	return strtoull(equals ? equals + 1 : text, NULL, 0);
}

static bool serves_cpu(const char *pmu, unsigned long cpu)
{
	char list[1024];

	file_read(list, sizeof(list), "%s/cpus", pmu);
	return cpu_list_has(list, cpu) > 0;
}

/* The type of this CPU's own PMU, which differs on big.LITTLE; UNKNOWN if it lacks @event. */
static uint64_t find_pmu(uint32_t cpu, const char *event)
{
	CLEANUP(globfree) glob_t found = { 0 };
	char pattern[PATH_MAX];

	snprintf(pattern, sizeof(pattern), "/sys/bus/event_source/devices/*/events/%s", event);
	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *pmu = dirname(dirname(found.gl_pathv[i]));

		if (serves_cpu(pmu, cpu))
			return read_number(pmu, "type");
	}
	return UNKNOWN;
}

static union attr common_attr(const struct etm_request *request, uint32_t type, uint64_t config)
{
	union attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.perf = (struct perf_event_attr){
		.type = type,
		.size = ETM_ATTR_BYTES,
		.config = config,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			       PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
		.disabled = true,
		.exclude_user = request->scope == SCOPE_KERNEL,
		.exclude_kernel = request->scope == SCOPE_USER,
		.exclude_hv = true,
		.exclude_guest = true,
		.sample_id_all = true,
		/* These PMUs refuse the boot clock. */
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};
	return attr;
}

static int open_event(const struct opening *opening, enum etm_event event, const union attr *attr)
{
	struct op_request *op = opening->op;
	struct etm_group *answer = op->answer;
	int cgroup_fd = event == EVENT_TRACKING ? -1 : opening->cgroup_fd;
	int fd = syscall(SYS_perf_event_open, attr, cgroup_fd, opening->request->cpu,
			 event >= EVENT_RESUME ? op->fds[EVENT_TRACE] : -1,
			 PERF_FLAG_FD_CLOEXEC | (cgroup_fd < 0 ? 0 : PERF_FLAG_PID_CGROUP));
	int error = errno;

	memcpy(answer->attrs[event], attr, ETM_ATTR_BYTES);
	if (fd >= 0)
		return op_give(op, fd);
	if (attr->aux_action && (error == EINVAL || error == EOPNOTSUPP || error == ENOENT))
		return op_fail(op, -EOPNOTSUPP, "%s",
			       event == EVENT_TRACE ?
				       "this kernel cannot pause CoreSight; Linux 6.16 can" :
				       "the CPU's PMU cannot drive pause and resume");
	return op_fail(op, -error, "perf_event_open on CPU %u: %s", opening->request->cpu,
		       strerror(error));
}

/* "contextid" is whichever register holds the thread id on this kernel. */
static enum context_id trace_threads(union attr *attr)
{
	union attr el2 = { 0 };

	if (!set_term(attr, "contextid", 1))
		return CONTEXT_NONE;
	set_term(&el2, "contextid2", 1);
	return attr->perf.config & el2.perf.config ? CONTEXT_EL2 : CONTEXT_EL1;
}

static int open_trace(const struct opening *opening)
{
	const struct etm_request *request = opening->request;
	union attr attr = common_attr(request, read_number(ETM_PMU, "type"), 0);
	uint64_t pulse = read_number(ETM_PMU "/events", "pmu_pulse");
	uint64_t sink = request->sink[0] ? read_number(ETM_PMU "/sinks", request->sink) : 0;
	struct etm_group *answer = opening->op->answer;

	/* The kernel would quietly take its default. */
	if (sink == UNKNOWN)
		return op_fail(opening->op, -ENXIO, "there is no sink %s in " ETM_PMU "/sinks",
			       request->sink);
	set_term(&attr, "sinkid", sink);
	if (request->strobing == STROBING_PULSE &&
	    (pulse == UNKNOWN || !set_term(&attr, "configid", pulse)))
		return op_fail(opening->op, -EOPNOTSUPP,
			       "this kernel has no CoreSight configuration pmu_pulse");
	answer->context_id = trace_threads(&attr);
	attr.aux_action = request->strobing == STROBING_TIMED ? 0 : AUX_START_PAUSED;
	return open_event(opening, EVENT_TRACE, &attr);
}

/* Outside the group, so that it misses nothing while the trace is off. */
static int open_tracking(const struct opening *opening)
{
	union attr attr = common_attr(opening->request, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	attr.perf.mmap = attr.perf.mmap2 = true;
	attr.perf.build_id = kernel_gives_build_ids(machine_name().release);
	attr.perf.comm = attr.perf.comm_exec = attr.perf.task = attr.perf.context_switch = true;
	return open_event(opening, EVENT_TRACKING, &attr);
}

static int open_strobes(const struct opening *opening)
{
	const struct etm_request *request = opening->request;
	bool pulse = request->strobing == STROBING_PULSE;
	const char *event = pulse ? "trcextout1" : "cpu_cycles";
	uint64_t type = find_pmu(request->cpu, event);
	union attr resume = common_attr(request, type, CPU_CYCLES);
	union attr pause = common_attr(request, type, pulse ? TRCEXTOUT1 : CPU_CYCLES);

	if (type == UNKNOWN)
		return op_fail(opening->op, -EOPNOTSUPP, "CPU %u's PMU has no event %s",
			       request->cpu, event);
	resume.aux_action = AUX_RESUME;
	resume.perf.sample_period = MAX(request->resume_period, LEAST_PERIOD);
	/* Under cycle-driven strobing the daemon enables it for a few windows at a time. */
	resume.perf.disabled = !pulse;
	pause.aux_action = AUX_PAUSE;
	pause.perf.sample_period = MAX(request->pause_period, pulse ? 1 : LEAST_PERIOD);
	pause.perf.disabled = false;
	pause.perf.sample_type |= PERF_SAMPLE_CALLCHAIN;
	pause.perf.exclude_callchain_user = pause.perf.exclude_user;
	pause.perf.exclude_callchain_kernel = pause.perf.exclude_kernel;
	return open_event(opening, EVENT_RESUME, &resume) ?:
							    open_event(opening, EVENT_PAUSE, &pause);
}

/* perf_event_open() takes nothing but a cgroup, and the descriptor never leaves us. */
static int open_cgroup(const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/fs/cgroup/%s/", name);
	errno = ENOENT;
	return strstr(path, "/../") ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int open_group(struct op_request *op, const struct etm_request *request)
{
	CLEANUP(cleanup_close)
	int cgroup_fd = request->cgroup[0] ? open_cgroup(request->cgroup) : -1;
	struct opening opening = { op, request, cgroup_fd };
	int result;

	if (request->cgroup[0] && cgroup_fd < 0)
		return op_fail(op, -ENXIO, "there is no cgroup %.150s: %m", request->cgroup);
	result = etm_prepare_ring(op, request) ?: open_trace(&opening) ?: open_tracking(&opening);
	if (!result && request->strobing != STROBING_TIMED)
		result = open_strobes(&opening);
	op->answer_bytes = sizeof(struct etm_group);
	return result ?: etm_map_ring(op, request);
}

static bool is_sound(const struct etm_request *request)
{
	return request->cpu < CPU_LIMIT && request->scope <= SCOPE_BOTH &&
	       request->strobing <= STROBING_TIMED && request->pid_count <= ETM_PID_LIMIT &&
	       memchr(request->cgroup, 0, sizeof(request->cgroup)) &&
	       memchr(request->sink, 0, sizeof(request->sink)) && !strchr(request->sink, '/');
}

static int serve(struct op_request *op)
{
	struct etm_request copy = *(const struct etm_request *)op->body, *request = &copy;

	if (!is_sound(request) || request->operation > ETM_RELEASE_RINGS)
		return op_fail(op, -ENXIO, "the sink's name, or the request, is malformed");
	/* A ring was warranted when it was opened. */
	if (request->operation == ETM_READ_RING)
		return etm_read_ring(op, request);
	if (request->operation == ETM_RELEASE_RINGS) {
		etm_release_rings();
		return 0;
	}
	if (etm_warrant(op, request))
		return -EPERM;
	if (!file_exists(ETM_PMU))
		return op_fail(op, -ENODEV, "this machine has no CoreSight");
	if (request->operation == ETM_LIST_CODE)
		return etm_list_code(op, request);
	return request->operation == ETM_COPY_KERNEL ? etm_copy_kernel(op) :
						       open_group(op, request);
}

const struct opener_op etm_op = { "etm", sizeof(struct etm_request), serve };
