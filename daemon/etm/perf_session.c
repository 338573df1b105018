#include "etm/perf_session.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "common/text.h"
#include "core/memory.h"
#include "etm/machine.h"

#define PULSE_WINDOW_CYCLES 1000
#define CYCLES_WINDOW_CYCLES 20000
/* A perf.data describes them all in one record, of less than 64 KiB. */
#define GROUP_LIMIT 640

PRINTF(4, 5)
static int fail(struct perf_session *session, int error, const char *remedy, const char *format,
		...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(session->report.reason, sizeof(session->report.reason), format, arguments);
	va_end(arguments);
	session->report.remedy = remedy;
	return error;
}

/*
 * Two cycle counters cannot be given a phase, so the pause's period is a step
 * longer than the resume's. The windows of a train then last 1, 2, ... PERF_SESSION_TRAIN
 * steps, whose mean is the wanted length; and the train must fit one period.
 */
static void choose_periods(struct perf_session *session, const struct etm_settings *settings)
{
	struct perf_session_report *report = &session->report;
	bool pulse = report->strobing == STROBING_PULSE;
	uint64_t window = settings->window_cycles ?:
				  pulse		  ? PULSE_WINDOW_CYCLES :
						    CYCLES_WINDOW_CYCLES;
	uint64_t least = machine_least_period();
	uint64_t period = MAX(MAX(settings->period_cycles, least), 4 * window);

	report->window_cycles = window;
	report->period_cycles = session->request.resume_period = MIN(period, 1000000000);
	session->request.pause_period =
		pulse ? window : report->period_cycles + 2 * window / (PERF_SESSION_TRAIN + 1) + 1;
}

static int explain_no_sink(struct perf_session *session, uint32_t cpu)
{
	return fail(session, -ENOSR,
		    "Load the sink's driver (coresight-trbe or coresight-tmc), or name a sink.",
		    "CoreSight refuses CPU %u's ring with ENOMEM, which seldom means memory: "
		    "no sink can be reached%s",
		    cpu,
		    session->report.strobing == STROBING_TIMED ? "" :
								 ", or the driver cannot pause");
}

static const char *remedy_for(int error)
{
	if (error == -EOPNOTSUPP)
		return "Set strobing = auto.";
	if (error == -EUSERS)
		return "Nothing: tracing resumes when no VM runs. Or set beside_guests = yes in "
		       "[etm].";
	if (error == -EPERM)
		return "Reload hyptraced, so that it follows [etm] as it is now; or lower "
		       "ring_size.";
	return error == -ENXIO ? "Correct the section [etm] of the configuration." :
				 ETM_OPENER_REMEDY;
}

struct opener_answer etm_opener_ask(struct etm_opener *opener, const struct etm_request *request)
{
	struct opener_question question = { "etm", request, sizeof(*request), &opener->client_fd,
					    opener->client_fd >= 0 };

	return opener_ask_and_wait(&opener->call, &question);
}

static int open_group(struct perf_session *session, struct group *group, struct etm_opener *opener)
{
	static const uint32_t context_bits[] = { 0, CONFIGR_CONTEXT_ID,
						 CONFIGR_VMID | CONFIGR_VMID_IS_CONTEXT };
	struct opener_answer answer;
	int result;

	session->request.cpu = group->cpu;
	answer = etm_opener_ask(opener, &session->request);
	if (answer.error == -ENOSR)
		return explain_no_sink(session, group->cpu);
	if (answer.error)
		return fail(session, answer.error, remedy_for(answer.error), "%s", answer.message);
	if (answer.size != sizeof(group->opened) || answer.fd_count <= EVENT_TRACKING)
		return fail(session, -EPROTO, ETM_OPENER_REMEDY,
			    "the opener is of another version");
	memcpy(&group->opened, answer.body, answer.size);
	group->unit.configr = context_bits[group->opened.context_id % ARRAY_SIZE(context_bits)];
	result = group_map(group, answer.fds, answer.fd_count);
	if (result)
		return fail(session, result, "Raise LimitMEMLOCK.",
			    "CPU %u's records cannot be mapped: %s", group->cpu, strerror(-result));
	return 0;
}

/* It waits for the opener, so that CoreSight is free when it returns. */
static void close_groups(struct perf_session *session, struct etm_opener *opener)
{
	if (!session->count)
		return;
	while (session->count)
		group_close(&session->groups[--session->count]);
	etm_opener_ask(opener, &(struct etm_request){ ETM_RELEASE_RINGS });
}

int perf_session_read(struct etm_opener *opener, uint32_t cpu, struct perf_section trace,
		      struct buffer *bytes)
{
	struct etm_request request = { ETM_READ_RING, cpu, .offset = trace.offset,
				       .size = trace.size };
	struct opener_answer answer = etm_opener_ask(opener, &request);
	ssize_t got;

	buffer_reset(bytes);
	if (answer.error || !answer.fd_count)
		return answer.error ?: -EPROTO;
	if (bytes->capacity <= trace.size && !buffer_grow(bytes, trace.size))
		return -ENOMEM;
	got = pread(answer.fds[0], bytes->data, trace.size, 0);
	bytes->length = MAX(got, 0);
	return got < 0 ? -errno : 0;
}

static bool can_trace(struct group *group, const struct etm_settings *settings)
{
	return machine_may_trace(group->cpu, settings->cpus) &&
	       (group->own_sink || kernel_has_trace_id(machine_name().release, group->cpu)) &&
	       machine_read_unit(group->cpu, &group->unit);
}

/* A CPU that has just gone offline, or that reaches no sink, is left out. */
static int open_groups(struct perf_session *session, const struct etm_settings *settings, long cpus,
		       struct etm_opener *opener)
{
	int result = fail(session, -ENODEV, "See cpus in [etm]; isolated CPUs must be named there.",
			  "no online CPU that may be traced has an ETMv4 or ETE trace unit");

	if (cpu_list_has(settings->cpus, 0) < 0)
		return fail(session, -ENXIO, remedy_for(-ENXIO),
			    "cpus = %.100s is no list of CPUs, such as 0-3,8", settings->cpus);
	for (uint32_t cpu = 0; cpu < cpus && session->count < GROUP_LIMIT; cpu++) {
		struct group *group = &session->groups[session->count];

		*group = (struct group){ cpu,
					 .own_sink = machine_has_own_sink(cpu, settings->sink) };
		if (!can_trace(group, settings))
			continue;
		result = open_group(session, group, opener);
		if (!result) {
			session->count++;
			continue;
		}
		group_close(group);
		if (result != -ENODEV && result != -ENOSR) {
			close_groups(session, opener);
			break;
		}
	}
	return session->count ? 0 : result;
}

static void describe(struct perf_session *session)
{
	session->report.cpus = session->count;
	for (size_t i = 0; i < session->count; i++) {
		session->report.own_sinks += session->groups[i].own_sink;
		session->report.ete |= DEVARCH_IS_ETE(session->groups[i].unit.devarch);
	}
}

int perf_session_open(struct perf_session *session, const struct etm_settings *settings,
		      struct etm_opener *opener)
{
	long cpus = MIN(sysconf(_SC_NPROCESSORS_CONF), CPU_LIMIT);
	enum strobing first = settings->skip_pulse ? STROBING_CYCLES : STROBING_PULSE;
	struct perf_session_report *report = &session->report;

	session->groups = memory_new(cpus, sizeof(*session->groups));
	session->request = (struct etm_request){ ETM_OPEN_GROUP, .scope = settings->scope,
						 .size = settings->ring_bytes,
						 .beside_guests = settings->beside_guests };
	TEXT_SET(session->request.sink, settings->sink);
	TEXT_SET(session->request.cgroup, settings->cgroup);
	TEXT_SET(report->why, settings->strobing ? "the configuration asks for it" : "");
	if (first == STROBING_CYCLES)
		TEXT_SET(report->why, "a trace unit refused to start under pmu_pulse");

	for (report->strobing = (enum strobing)settings->strobing ?: first;; report->strobing++) {
		session->request.strobing = report->strobing;
		choose_periods(session, settings);
		report->error = open_groups(session, settings, cpus, opener);
		if ((report->error != -EOPNOTSUPP && report->error != -ENOSR) ||
		    settings->strobing || report->strobing == STROBING_TIMED)
			break;
		TEXT_SET(report->why, report->error == -ENOSR ?
					      "the trace unit's driver cannot pause" :
					      report->reason);
	}
	describe(session);
	return report->error;
}

void perf_session_close(struct perf_session *session, struct etm_opener *opener)
{
	close_groups(session, opener);
	free(TAKE_PTR(session->groups));
}
