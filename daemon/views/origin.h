/* origin.h: which machine and which run of the daemon a reply comes from. */
#pragma once

#include <sys/utsname.h>

#include "views/hub.h"

struct host_report {
	char name[sizeof(((struct utsname *)0)->nodename)];
	char kernel[sizeof(((struct utsname *)0)->release)];
	char architecture[sizeof(((struct utsname *)0)->machine)];
	char boot_id[40];
};

struct daemon_report {
	const char *version;
	char run_id[40];
	const char *capture;
	uint64_t started_ns;
	uint64_t now_ns;
	uint64_t uptime_ns;
	uint64_t wall_offset_ns;
	uint64_t cpu_ns;
	uint64_t resident_bytes;
	const struct budget_report *budget;
	const char *reason;
	const char *remedy;
};

struct origin {
	struct host_report host;
	struct daemon_report daemon;
};

extern const struct field_table host_fields;
extern const struct field_table daemon_fields;

#define FIELD_ORIGIN(parent, member)                                                         \
	FIELD_AS("host", parent, member.host, OBJECT, "The machine; all null in a replay.",  \
		 .table = &host_fields),                                                     \
		FIELD_AS("daemon", parent, member.daemon, OBJECT, "This run of the daemon.", \
			 .table = &daemon_fields, .metric = "daemon")

void origin_read(struct origin *origin, const struct hub *hub);

/* What to add to one of our times for Unix time; UNKNOWN in a replay. */
uint64_t origin_wall_offset_ns(const struct hub *hub);
