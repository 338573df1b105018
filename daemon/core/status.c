#include "core/status.h"

#include <stdarg.h>

#include "common/text.h"

static const char *const state_names[] = {
	[STATE_OFF] = "off",
	[STATE_RUNNING] = "running",
	[STATE_DEGRADED] = "degraded",
	[STATE_NOT_APPLICABLE] = "not_applicable",
	[STATE_UNAVAILABLE] = "unavailable",
};

static const struct field source[] = {
	FIELD(struct source_status, source, STRING, "The source's name.", .flags = FIELD_LABEL),
	FIELD(struct source_status, state, STRING, "missing, silent or flowing."),
	FIELD(struct source_status, provider, STRING, "What gives it."),
	FIELD(struct source_status, reason, STRING,
	      "Why it is missing, and what cannot be known without it."),
	FIELD(struct source_status, remedy, STRING, "What would change that."),
	FIELD(struct source_status, events, NUMBER, "Events from it since start.",
	      .metric = "events_total"),
};
const struct field_table source_status_fields =
	FIELD_TABLE("SourceStatus", struct source_status, source);

const char *source_state_name(enum source_state state)
{
	static const char *const names[] = { "missing", "silent", "flowing" };

	return names[state];
}

void status_set(struct status *status, enum state state, const char *remedy, const char *format,
		...)
{
	va_list arguments;

	status->state = state;
	status->state_name = state_names[state];
	TEXT_SET(status->remedy, remedy);
	va_start(arguments, format);
	vsnprintf(status->reason, sizeof(status->reason), format, arguments);
	va_end(arguments);
}

void status_set_running(struct status *status)
{
	status_set(status, STATE_RUNNING, NULL, "%s", "");
}

void status_combine(struct status *status, const struct status *other)
{
	static const int severity[] = { [STATE_NOT_APPLICABLE] = 1,
					[STATE_RUNNING] = 2,
					[STATE_DEGRADED] = 3,
					[STATE_UNAVAILABLE] = 4 };
	const struct status own = *status;
	bool first = status_is_collecting(&own), second = status_is_collecting(other);
	const struct status *worse = severity[other->state] > severity[own.state] ? other : &own;

	*status = *worse;
	if (worse->state == STATE_UNAVAILABLE && (first || second))
		status_set(status, STATE_DEGRADED, worse->remedy, "%s", worse->reason);
	snprintf(status->provider, sizeof(status->provider), "%s%s%s", first ? own.provider : "",
		 first && second ? "; " : "", second ? other->provider : "");
}
