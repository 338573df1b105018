#include "views/origin.h"

#include <inttypes.h>
#include <string.h>

#include <systemd/sd-id128.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"

static const struct field host[] = {
	FIELD(struct host_report, name, TEXT, "The host name."),
	FIELD(struct host_report, kernel, TEXT, "The kernel's release."),
	FIELD(struct host_report, architecture, TEXT, "As uname -m prints it."),
	FIELD(struct host_report, boot_id, TEXT, "Changes at each boot."),
};
const struct field_table host_fields = FIELD_TABLE("Host", struct host_report, host);

static const struct field budget_rows[] = {
	FIELD(struct budget_report, cpu_share, REAL,
	      "The share of one CPU that collecting may use.", .metric = "cpu_share"),
	FIELD(struct budget_report, charged_ns, NUMBER,
	      "CPU time that collecting has used; answering clients is left out.",
	      .metric = "charged_seconds_total"),
	FIELD(struct budget_report, tracing_duty, REAL, "The lesser of hyp_duty and etm_duty.",
	      .metric = "tracing_duty"),
	FIELD(struct budget_report, hyp_duty, REAL,
	      "The share of time that the hypervisor's stays are now traced; 1 is all.",
	      .metric = "hyp_duty"),
	FIELD(struct budget_report, etm_duty, REAL, "The same for bursts of instruction trace.",
	      .metric = "etm_duty"),
	FIELD(struct budget_report, fence_duty, REAL, "The same for fences, jobs and waits.",
	      .metric = "fence_duty"),
};
static const struct field_table budget_fields =
	FIELD_TABLE("Budget", struct budget_report, budget_rows);

static const struct field daemon_rows[] = {
	FIELD(struct daemon_report, version, STRING, "The version of hyptraced."),
	FIELD(struct daemon_report, run_id, TEXT,
	      "Changes at each start of the daemon, when every total begins again at 0."),
	FIELD(struct daemon_report, capture, STRING, "The file that was replayed; null if live."),
	FIELD(struct daemon_report, started_ns, NUMBER,
	      "When this run began, on CLOCK_BOOTTIME or the capture's clock, as all times are."),
	FIELD(struct daemon_report, now_ns, NUMBER, "The time of this reply."),
	FIELD(struct daemon_report, uptime_ns, NUMBER, "The length of this run, or of the capture.",
	      .metric = "uptime_seconds"),
	FIELD(struct daemon_report, wall_offset_ns, NUMBER,
	      "Add this to a time for Unix time; null in a replay."),
	FIELD(struct daemon_report, cpu_ns, NUMBER, "CPU time of the daemon's own threads.",
	      .metric = "cpu_seconds_total"),
	FIELD(struct daemon_report, resident_bytes, NUMBER, "The daemon's resident memory.",
	      .metric = "resident_memory_bytes"),
	FIELD(struct daemon_report, budget, POINTER, "The CPU budget; null in a replay.",
	      .table = &budget_fields, .metric = "budget"),
	FIELD(struct daemon_report, reason, STRING,
	      "What limits every collector, if anything does."),
	FIELD(struct daemon_report, remedy, STRING, "What would change that."),
};
const struct field_table daemon_fields = FIELD_TABLE("Daemon", struct daemon_report, daemon_rows);

static uint64_t resident_bytes(void)
{
	char statm[128];
	const char *pages;

	if (file_read(statm, sizeof(statm), "/proc/self/statm") <= 0)
		return UNKNOWN;
	pages = strchr(statm, ' ');
	return pages ? strtoull(pages, NULL, 10) * sysconf(_SC_PAGESIZE) : UNKNOWN;
}

static void read_host(struct host_report *report)
{
	struct utsname names;
	sd_id128_t boot;

	if (uname(&names) == 0) {
		TEXT_SET(report->name, names.nodename);
		TEXT_SET(report->kernel, names.release);
		TEXT_SET(report->architecture, names.machine);
	}
	if (sd_id128_get_boot(&boot) >= 0)
		sd_id128_to_string(boot, report->boot_id);
}

uint64_t origin_wall_offset_ns(const struct hub *hub)
{
	return hub->environment.live ? clock_read_ns(CLOCK_REALTIME) - clock_now_ns() : UNKNOWN;
}

void origin_read(struct origin *origin, const struct hub *hub)
{
	*origin = (struct origin){ .daemon = {
					   .version = PACKAGE_VERSION,
					   .capture = hub->capture,
					   .started_ns = hub->started_ns,
					   .now_ns = hub->now_ns,
					   .uptime_ns =
						   hub->now_ns - MIN(hub->started_ns, hub->now_ns),
					   .wall_offset_ns = origin_wall_offset_ns(hub),
					   .cpu_ns = UNKNOWN,
					   .resident_bytes = UNKNOWN,
				   } };
	/* A replay's reply depends on the capture alone. */
	if (!hub->environment.live)
		return;

	read_host(&origin->host);
	if (hub->foreign_pids) {
		origin->daemon.reason = "It runs in a child pid namespace, so pids are the host's, "
					"and processes and VMs have only their threads' names.";
		origin->daemon.remedy = "Run it in the host's pid namespace: hostPID in a pod, "
					"--pid=host in Docker.";
	}
	origin->daemon.budget = &hub->budget;
	origin->daemon.cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
	origin->daemon.resident_bytes = resident_bytes();
	snprintf(origin->daemon.run_id, sizeof(origin->daemon.run_id), "%.12s-%" PRIx64,
		 origin->host.boot_id, hub->started_ns);
}
