#include "etm/collector.h"

#include "base/memory.h"

struct settings {
	bool enabled;
};

struct etm {
	struct status status;
	struct span_ring *spans;
};

static const struct setting setting_rows[] = {
	SETTING(struct settings, "enabled", enabled, BOOL, "yes", "Whether to collect."),
};
static const struct setting_table settings = SETTING_TABLE("etm", struct settings, setting_rows, "");
static const struct field rows[] = { FIELD_STATUS(struct etm, status) };
static const struct field_table fields = FIELD_TABLE("Etm", struct etm, rows);

static void *create(const struct environment *environment, const void *values)
{
	struct etm *self = memory_new(1, sizeof(*self));

	status_set(&self->status, STATE_OFF, NULL, "this build has no such collector");
	self->spans = span_ring_new(4096, NULL, 0);
	return self;
}

static void destroy(void *self)
{
	span_ring_free(((struct etm *)self)->spans);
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
	return &((struct etm *)self)->status;
}

static const void *report(void *self, const struct report_request *request)
{
	return self;
}

static const struct span_ring *spans(void *self)
{
	return ((struct etm *)self)->spans;
}

const struct collector_ops etm_collector = {
	.name = "etm", .settings = &settings, .report_fields = &fields, .create = create,
	.destroy = destroy, .start = nothing, .stop = nothing, .tick = tick, .status = status,
	.report = report, .spans = spans,
};
