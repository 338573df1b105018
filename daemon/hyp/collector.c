#include "hyp/collector.h"

#include "base/memory.h"

struct settings {
	bool enabled;
};

struct hyp {
	struct status status;
	struct span_ring *spans;
};

static const struct setting setting_rows[] = {
	SETTING(struct settings, "enabled", enabled, BOOL, "yes", "Whether to collect."),
};
static const struct setting_table settings = SETTING_TABLE("hyp", struct settings, setting_rows, "");
static const struct field rows[] = { FIELD_STATUS(struct hyp, status) };
static const struct field_table fields = FIELD_TABLE("Hyp", struct hyp, rows);

static void *create(const struct environment *environment, const void *values)
{
	struct hyp *self = memory_new(1, sizeof(*self));

	status_set(&self->status, STATE_OFF, NULL, "this build has no such collector");
	self->spans = span_ring_new(4096, NULL, 0);
	return self;
}

static void destroy(void *self)
{
	span_ring_free(((struct hyp *)self)->spans);
	free(self);
}

static void nothing(void *self, uint64_t now_ns)
{
}

static uint64_t tick(void *self, uint64_t now_ns)
{
	return NEVER;
}

static const struct status *status(void *self)
{
	return &((struct hyp *)self)->status;
}

static const void *report(void *self, const struct report_request *request)
{
	return self;
}

static const struct span_ring *spans(void *self)
{
	return ((struct hyp *)self)->spans;
}

const struct collector_ops hyp_collector = {
	.name = "hyp", .settings = &settings, .report_fields = &fields, .create = create,
	.destroy = destroy, .start = nothing, .stop = nothing, .tick = tick, .status = status,
	.report = report, .spans = spans,
};
uint64_t hyp_feed_event(void *self, const struct hyp_event *event) { return 0; }
void hyp_feed_odd_line(void *self) {}
bool hyp_event_looks_whole(void *self, const struct hyp_event *event) { return true; }
