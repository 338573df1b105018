/* collector.h: the one table of operations through which a domain is reached. */
#pragma once

#include "core/activity.h"
#include "core/method.h"
#include "core/setting.h"
#include "core/span.h"
#include "core/status.h"
#include "core/stays.h"

struct event_base;
struct event_shape;
struct explanation;
struct proc;
struct sched;
struct trace_event;
struct vm_loss;
struct worker;

/* What the process lends to its collectors. It outlives them. */
struct environment {
	/* For a source's own descriptors. Nothing on it may block. */
	struct event_base *loop;
	/* False in a replay, which must touch nothing of this machine. */
	bool live;
	/* For tests: a command that serves tracefs in place of the machine's opener. */
	const char *const *opener;
	/* The process is ending, so tracefs is put back as a whole, not by each collector. */
	bool exiting;
	/* Lasts across reboots. */
	const char *state_dir;
	/* In a replay, the root under which traced code lies; or NULL. */
	const char *symfs;

	/* NULL in a replay, where worker_give() does the job at once. */
	struct worker *worker;
	struct threads *threads;
	/* Live only; see kernel/proc.h. */
	struct proc *proc;

	/* What collectors lend each other, through connect(). */
	struct activity_source activity;
	struct sched *sched;
	struct stay_source stays;
	const uint64_t *guest_exits;

	/* When the process last woke from SIGSTOP: its readers may still be behind. */
	uint64_t continued_ns;

	/* Asks for a tick of every collector within @delay_ns; see environment_wake(). */
	void (*wake)(void *owner, uint64_t delay_ns);
	void (*wake_one)(void *owner, const char *collector, uint64_t delay_ns);
	void *owner;

	/*
	 * NULL unless someone records. Then each event goes here before it goes
	 * to a model, as one line of text that replay reads, without a newline.
	 */
	void (*tap)(void *tap_owner, uint64_t time_ns, const char *line, size_t length);
	void *tap_owner;
};

/* Asks for a tick of the views and of @collector, if that is not NULL, within @delay_ns. */
static inline void environment_wake(const struct environment *environment, const char *collector,
				    uint64_t delay_ns)
{
	if (environment->wake_one)
		environment->wake_one(environment->owner, collector, delay_ns);
	else
		environment->wake(environment->owner, delay_ns);
}

/* Something came or went, by the kernel's uevents. */
struct machine_change {
	enum {
		CHANGE_CPU_ONLINE,
		CHANGE_CPU_OFFLINE,
		CHANGE_MODULE_LOADED,
		CHANGE_MODULE_REMOVED,
		CHANGE_VMS, /* one was made, or has gone */
		CHANGE_UNKNOWN, /* uevents were lost: look at everything again */
	} kind;
	unsigned int cpu;
	const char *module;
};

/* A few VMs, in the order of their numbers. */
struct vm_page {
	/* In: those past this number are listed. Out: the last, or 0 if no more follow. */
	uint32_t after;
};

struct report_request {
	uint64_t now_ns;
	bool detail;
	bool root;
	/* Of the VMs: only the one of this name or number, or this many that lost most time. */
	const char *vm;
	size_t worst;
	bool running_only;
	/* Not with @worst. NULL lists them all. */
	struct vm_page *page;
	/* Leaves their lists of exits empty, which is most of the work. */
	bool without_exits;
	/* Only their windows of up to 10 s will be read, which spares most of the rest. */
	bool recent_only;
	/* The order of the @worst does not matter. */
	bool any_order;
};

/* All run on the loop's thread. Those marked optional may be NULL. */
struct collector_ops {
	const char *name;
	/* Optional: the snapshot's section, and the stream, that hold it if not its own. */
	const char *section;
	const struct setting_table *settings; /* optional */
	const struct field_table *report_fields; /* optional, with report() */
	const struct method *methods; /* optional */

	/*
	 * @settings stays at its address. A reload that changes it calls stop(),
	 * rewrites it and calls start(); the figures carry on, with a gap.
	 */
	void *(*create)(const struct environment *environment, const void *settings);
	void (*destroy)(void *self);
	/* Optional. Once all exist, the last first: lends to the others, or borrows from them. */
	void (*connect)(void *self, struct environment *environment);

	/*
	 * Live only. start() probes and sets the status; it is called again, less
	 * and less often, while that is STATE_UNAVAILABLE or unfinished, and must
	 * then do only what is left.
	 * stop() leaves the machine as it was found.
	 */
	void (*start)(void *self, uint64_t now_ns);
	void (*stop)(void *self, uint64_t now_ns);
	/* Optional. */
	void (*changed)(void *self, const struct machine_change *change, uint64_t now_ns);
	/* Optional. The CPU budget stops and resumes costly tracing: a declared gap. */
	void (*pause)(void *self, bool paused, uint64_t now_ns);
	/* Optional. CPU time since start of other processes that work for it, for the budget. */
	uint64_t (*helper_cpu_ns)(void *self);
	/* Optional. environment->tap was just set or cleared, or begins to keep what it gets. */
	void (*tap_changed)(void *self, uint64_t now_ns);

	/*
	 * Live: drains the sources, in a bounded slice, and ages the model. Returns
	 * when it next needs to run, or NEVER; see also hub_catch_up(). In a replay
	 * @now_ns is the capture's time, and it only ages.
	 */
	uint64_t (*tick)(void *self, uint64_t now_ns);

	/*
	 * Replay, all optional: the ftrace events that the domain wants (a list
	 * that ends with a shape of no name), in time order.
	 */
	const struct event_shape *shapes;
	/* It has no shapes, and gives the tap lines of another form. */
	bool taps_lines;
	/* Its events alone do not make a capture usable. */
	bool supporting;
	void (*feed)(void *self, const struct trace_event *event);
	/* @count events, or UNKNOWN, of @cpu were lost just before @time_ns. */
	void (*gap)(void *self, unsigned int cpu, uint64_t count, uint64_t time_ns);
	/*
	 * The capture is over, at @end_ns. It holds every CPU's events from
	 * @whole_from_ns on: 0 if it proves that it lost nothing at its start,
	 * else the latest of the CPUs' first events.
	 */
	void (*finish)(void *self, uint64_t whole_from_ns, uint64_t end_ns);

	/* Of the one that follows frames: answers @call, which holds a struct why_request. */
	int (*explain)(void *self, struct call *call, struct explanation *out);
	/* Of the one that follows VMs. With no @vm, the worst. False if there is no such VM. */
	bool (*explain_vm)(void *self, const char *vm, uint64_t now_ns, struct vm_loss *out);

	/* Each is borrowed until the next call of any operation. */
	const struct status *(*status)(void *self);
	const void *(*report)(void *self, const struct report_request *request);
	/* Stays at its address. */
	const struct span_ring *(*spans)(void *self);
};

struct collector {
	const struct collector_ops *ops;
	void *self;
	/* CPU time of its live ticks, for the budget. */
	uint64_t tick_cpu_ns;
	uint64_t ticked_ns;
	uint64_t due_ns;
};
