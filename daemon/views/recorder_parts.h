/* recorder_parts.h: the recorder's state, and the methods that each of its files answers. */
#pragma once

#include "views/history.h"
#include "views/hub.h"
#include "views/incident_store.h"

/* Each may hold a few megabytes until its reader has taken them. */
#define EXPORT_LIMIT 2

struct recorder_settings {
	bool enabled;
	bool cpu_waits;
	uint64_t before_ns;
	uint64_t quota_bytes;
	uint64_t rule_interval_ns;
	uint64_t mark_interval_ns;
};

struct incident_list {
	struct field_list incidents;
	uint64_t used_bytes;
	uint64_t quota_bytes;
	uint64_t suppressed;
	uint64_t failed;
	uint64_t unreadable;
	char last_failure[320];
};

enum trigger { TRIGGER_RULE, TRIGGER_MARK, TRIGGER_COUNT };

/* An incident from its trigger until it is on disk, or has failed to get there. */
struct trigger_slot {
	enum { SLOT_IDLE, SLOT_SETTLING, SLOT_DRAWING, SLOT_SAVING } phase;
	struct incident incident;
	int result;
	/* When the last one was triggered; 0 for never. */
	uint64_t last_ns;
};

struct recorder {
	struct hub *hub;
	const struct recorder_settings *settings;
	/* How far the spans of frames have been searched for threads to watch. */
	uint64_t watched_spans;
	uint64_t last_frame_ns;
	void (*watch)(void *self, uint32_t tid);
	struct history *history;
	struct incident_store store;
	struct span_ring *spans;
	struct trigger_slot slots[TRIGGER_COUNT];
	/* Of the slot that is SLOT_DRAWING. */
	struct perfetto_export *perfetto_export;
	struct span_copy *copy;
	struct incident_list list;
	struct recording *recording;
	struct transfer *exports[EXPORT_LIMIT];
};

/* incidents.c */
extern const struct span_kind incident_span_kind;
extern const struct field_table mark_parameter_fields, incident_list_parameter_fields,
	incident_list_fields;
void incidents_alarm(void *self, const struct alarm *alarm, uint64_t now_ns);
uint64_t incidents_tick(struct recorder *recorder, uint64_t now_ns);
/* If there is none, @call has the message for -ENOENT. */
const struct incident *incidents_find(const struct recorder *recorder, uint64_t id,
				      struct call *call);
int mark_call(void *self, struct call *call);
int mark_next(void *self, struct call *call);
int incidents_call(void *self, struct call *call);

/* export.c */
extern const struct field_table export_parameter_fields, export_piece_fields;
/* Waits for the reads that callers who hung up have left with the worker. */
void exports_finish(struct recorder *recorder);
int export_call(void *self, struct call *call);
int export_next(void *self, struct call *call);
void export_close(void *self, struct call *call);

/* record.c */
extern const struct field_table record_parameter_fields, record_piece_fields;
uint64_t recording_tick(struct recorder *recorder, uint64_t now_ns);
int record_call(void *self, struct call *call);
int record_next(void *self, struct call *call);
void record_close(void *self, struct call *call);
int stop_record_call(void *self, struct call *call);
