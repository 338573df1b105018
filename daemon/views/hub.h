/* hub.h: what the views and the socket know of the process: its parts and its time. */
#pragma once

#include "core/collector.h"

#define HUB_COLLECTOR_LIMIT 6
#define HUB_VIEW_LIMIT 10

struct hub;

/* A health rule that has just gone from healthy to broken. */
struct alarm {
	const char *rule;
	const char *text;
	bool critical;
};

/* A part that spans domains. All but name, create and destroy may be NULL. */
struct view_ops {
	const char *name;
	/* As for a collector, but a reload only rewrites the struct. */
	const struct setting_table *settings;
	const struct method *methods;
	void *(*create)(struct hub *hub, const void *settings);
	void (*destroy)(void *self);
	/* After the collectors' ticks. Returns when it next needs to run, or NEVER. */
	uint64_t (*tick)(void *self, uint64_t now_ns);
	void (*alarm)(void *self, const struct alarm *alarm, uint64_t now_ns);
	/* As for a collector. */
	/* Spans of its own, for streams. */
	const struct span_ring *(*spans)(void *self);
};

struct view {
	const struct view_ops *ops;
	void *self;
};

struct budget_report {
	double cpu_share;
	double tracing_duty;
	double hyp_duty;
	double etm_duty;
	double fence_duty;
	uint64_t charged_ns;
	/* By the collectors' order: it is traced in turns. */
	bool cycling[HUB_COLLECTOR_LIMIT];
};

struct hub {
	struct environment environment;
	struct collector collectors[HUB_COLLECTOR_LIMIT];
	size_t collector_count;
	struct view views[HUB_VIEW_LIMIT];
	size_t view_count;
	/* On the boot clock; in a replay, on the capture's. */
	uint64_t started_ns;
	uint64_t now_ns;
	/* The name of the capture, in a replay. */
	const char *capture;
	/* The replay has reached the end of it. */
	bool ended;
	/* The kernel's pids are not those of our /proc. */
	bool foreign_pids;

	/* Inside hub_tick(); what is done outside it is for a client. */
	bool ticking;
	/* CPU time spent on clients, which the budget leaves out: polling changes nothing. */
	uint64_t serving_cpu_ns;
	struct budget_report budget;
};

/* Ticks the collectors that are due, then every view. Returns when the next tick is. */
uint64_t hub_tick(struct hub *hub, uint64_t now_ns);

/*
 * Before figures are read: ages the models that have slept for half a second, as
 * on an idle machine. However often clients call, no collector does more work.
 */
void hub_catch_up(struct hub *hub);

void hub_raise_alarm(struct hub *hub, const struct alarm *alarm);

/* Every collector, or those whose events a recording takes. */
enum hub_scope { HUB_ALL, HUB_RECORDED };

bool hub_is_starting(const struct hub *hub, enum hub_scope scope);

/* NULL if there is none of that name. */
struct collector *hub_find_collector(const struct hub *hub, const char *name);
void *hub_collector(const struct hub *hub, const char *name);
void *hub_view(const struct hub *hub, const char *name);
const struct span_ring *hub_spans(const struct hub *hub, const char *name);
