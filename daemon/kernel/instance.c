#include "kernel/instance.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/hash.h"
#include "core/memory.h"
#include "kernel/symbols.h"

#define DEFAULT_RING_BYTES (512U << 10)

static const struct {
	const char *file;
	const char *value;
	bool optional;
} settings[] = {
	{ "tracing_on", "0" },
	{ "set_event", "" },
	{ "set_event_pid", "", true },
	{ "set_event_notrace_pid", "", true },
	{ "current_tracer", "nop", true },
	{ "trace_clock", "boot" },
	/* Else poll() sleeps until a ring is half full. */
	{ "buffer_percent", "0", true },
	/* A new instance copies the options of the top one, whatever they are. */
	{ "options/overwrite", "1" },
	{ "options/disable_on_free", "1" },
	{ "options/record-cmd", "1", true },
	{ "options/stacktrace", "0", true },
	{ "options/userstacktrace", "0", true },
	{ "options/event-fork", "0", true },
	{ "trace", "" },
};

static const char *const watched[] = {
	"tracing_on",
	"trace_clock",
	"current_tracer",
	"tracing_cpumask",
	"buffer_percent",
	"set_event_pid",
	"set_event_notrace_pid",
	"options/overwrite",
	"per_cpu/cpu0/buffer_size_kb",
};

void instance_init(struct instance *instance, const char *tracefs, const char *domain)
{
	*instance = (struct instance){ .tracefs = tracefs, .free_buffer = -1, .emptied = -1 };
	snprintf(instance->path, sizeof(instance->path), "%s/instances/hyptraced-%s", tracefs,
		 domain);
}

static int set(struct instance *instance, const char *file, const char *value)
{
	instance->failed_at = file;
	return file_write(value, "%s/%s", instance->path, file);
}

static uint64_t hash_settings(const struct instance *instance)
{
	uint64_t hash = 0;
	char text[1280];

	for (size_t i = 0; i < ARRAY_SIZE(watched); i++) {
		file_read(text, sizeof(text), "%s/%s", instance->path, watched[i]);
		hash = hash_mix(hash, hash_bytes(text, strlen(text)));
	}
	return hash;
}

static int configure(struct instance *instance, uint64_t ring_bytes)
{
	char text[1024];
	int result;

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		result = set(instance, settings[i].file, settings[i].value);
		if (result && !settings[i].optional)
			return result;
	}
	snprintf(text, sizeof(text), "%u", (unsigned int)(ring_bytes >> 10));
	result = set(instance, "buffer_size_kb", text);
	if (result)
		return result;

	instance->failed_at = "events/header_page";
	file_read(text, sizeof(text), "%s/events/header_page", instance->path);
	if (!page_layout_parse(text, &instance->layout))
		return -EBADMSG;

	instance->failed_at = "free_buffer";
	snprintf(text, sizeof(text), "%s/free_buffer", instance->path);
	instance->free_buffer = open(text, O_WRONLY | O_CLOEXEC);
	return instance->free_buffer < 0 ? -errno : set(instance, "tracing_on", "1");
}

/* Writing to `trace` empties the rings and their counters, so nothing else would show it. */
static void watch_trace_file(struct instance *instance)
{
	char path[sizeof(instance->path) + 8];

	snprintf(path, sizeof(path), "%s/trace", instance->path);
	instance->emptied = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	inotify_add_watch(instance->emptied, path, IN_CLOSE_WRITE | IN_MODIFY);
}

static bool was_emptied(const struct instance *instance)
{
	struct inotify_event event;

	return read(instance->emptied, &event, sizeof(event)) > 0;
}

int instance_create(struct instance *instance, uint64_t ring_bytes)
{
	int result;

	/* One that is left has unknown settings; only if it is held open must we reuse it. */
	rmdir(instance->path);
	instance->failed_at = "";
	if (mkdir(instance->path, 0700) < 0 && errno != EEXIST)
		return -errno;
	result = configure(instance, ring_bytes ? ring_bytes : DEFAULT_RING_BYTES);
	if (result) {
		instance_remove(instance);
		return result;
	}
	instance->settings_hash = hash_settings(instance);
	watch_trace_file(instance);
	return 0;
}

void instance_remove(struct instance *instance)
{
	while (instance->event_count)
		binding_free(instance->events[--instance->event_count].binding);
	if (instance->emptied >= 0)
		close(TAKE_FD(instance->emptied));
	if (instance_exists(instance))
		close(TAKE_FD(instance->free_buffer));
	/* While someone holds one of its files it cannot go, but it can cost nothing. */
	if (rmdir(instance->path) < 0 && errno == EBUSY) {
		file_write("0", "%s/tracing_on", instance->path);
		file_write("", "%s/set_event", instance->path);
	}
}

struct binding *instance_bind(const char *tracefs, const struct event_shape *shapes,
			      const struct event_shape *shape)
{
	char *text = memory_reserve(FORMAT_LIMIT_BYTES);
	ssize_t length = file_read(text, FORMAT_LIMIT_BYTES, "%s/events/%s/%s/format", tracefs,
				   shape->system, shape->name);
	struct binding *binding =
		length > 0 ? binding_new(shapes, shape->system, text, length) : NULL;

	memory_release(text, FORMAT_LIMIT_BYTES);
	return binding;
}

static ssize_t read_event_file(const struct instance *instance, const struct instance_event *event,
			       const char *file, char *out, size_t size)
{
	const struct event_shape *shape = binding_shape(event->binding);

	return file_read(out, size, "%s/events/%s/%s/%s", instance->path, shape->system,
			 shape->name, file);
}

static int write_event_file(const struct instance *instance, const struct instance_event *event,
			    const char *file, const char *value)
{
	const struct event_shape *shape = binding_shape(event->binding);

	return file_write(value, "%s/events/%s/%s/%s", instance->path, shape->system, shape->name,
			  file);
}

/* A module that was loaded again has its events off, and perhaps under other ids. */
static bool is_as_left(const struct instance *instance, const struct instance_event *event)
{
	char text[16];

	if (read_event_file(instance, event, "id", text, sizeof(text)) <= 0 ||
	    strtoul(text, NULL, 10) != binding_id(event->binding))
		return false;
	read_event_file(instance, event, "enable", text, sizeof(text));
	return !event->enabled || text[0] == '1';
}

static bool forget_gone(struct instance *instance)
{
	bool was_enabled = false;

	for (size_t i = instance->event_count; i--;) {
		struct instance_event *event = &instance->events[i];

		if (is_as_left(instance, event))
			continue;
		was_enabled |= event->enabled;
		binding_free(event->binding);
		*event = instance->events[--instance->event_count];
	}
	return was_enabled;
}

static bool is_known(const struct instance *instance, const struct event_shape *shape)
{
	for (size_t i = 0; i < instance->event_count; i++)
		if (shape_is_named(binding_shape(instance->events[i].binding), shape->system,
				   shape->name))
			return true;
	return false;
}

static void find_new(struct instance *instance, const struct event_shape *shapes)
{
	for (const struct event_shape *shape = shapes;
	     shape->name && instance->event_count < INSTANCE_EVENT_LIMIT; shape++) {
		struct binding *binding;

		if (shape->flags & SHAPE_MADE_UP || is_known(instance, shape))
			continue;
		binding = instance_bind(instance->tracefs, shapes, shape);
		if (binding)
			instance->events[instance->event_count++] =
				(struct instance_event){ binding };
	}
}

static void switch_event(const struct instance *instance, struct instance_event *event, bool on)
{
	const char *filter = binding_shape(event->binding)->filter;

	if (on == event->enabled)
		return;
	if (on && write_event_file(instance, event, "filter", filter ? filter : "0") && filter)
		return;
	if (!write_event_file(instance, event, "enable", on ? "1" : "0"))
		event->enabled = on;
}

bool instance_select(struct instance *instance, const struct trace_source_config *config)
{
	bool gone = forget_gone(instance);

	find_new(instance, config->shapes);
	for (size_t i = 0; i < instance->event_count; i++) {
		struct instance_event *event = &instance->events[i];

		switch_event(instance, event,
			     !config->wanted ||
				     config->wanted(config->owner, binding_shape(event->binding)));
	}
	return gone;
}

int instance_follow(struct instance *instance, const char *pids)
{
	int result = set(instance, "set_event_pid", pids);

	instance->settings_hash = hash_settings(instance);
	return result;
}

/* One at each check, as a check may come just before a snapshot. */
static bool next_filter_is_intact(struct instance *instance)
{
	const struct instance_event *event;
	const char *filter;
	char text[256];

	if (!instance->event_count)
		return true;
	event = &instance->events[instance->next_filter++ % instance->event_count];
	filter = binding_shape(event->binding)->filter;
	return !event->enabled ||
	       read_event_file(instance, event, "filter", text, sizeof(text)) < 0 ||
	       !strncmp(text, filter ? filter : "none", sizeof(text) - 1);
}

static bool events_are_intact(const struct instance *instance)
{
	char listed[INSTANCE_EVENT_LIMIT * 64];
	size_t expected = 0;
	ssize_t length = file_read(listed, sizeof(listed) - 1, "%s/set_event", instance->path);

	if (length > 0)
		memcpy(listed + length++, "\n", 2);
	for (size_t i = 0; i < instance->event_count; i++) {
		const struct instance_event *event = &instance->events[i];
		const struct event_shape *shape = binding_shape(event->binding);
		char line[160];

		snprintf(line, sizeof(line), "%s:%s\n", shape->system, shape->name);
		if (!event->enabled)
			continue;
		if (strstr(listed, line))
			expected += strlen(line);
		/* If it has no id, its module has just gone, and a refresh will follow. */
		else if (read_event_file(instance, event, "id", line, sizeof(line)) > 0)
			return false;
	}
	return (size_t)length == expected;
}

bool instance_is_intact(struct instance *instance)
{
	return !was_emptied(instance) && hash_settings(instance) == instance->settings_hash &&
	       events_are_intact(instance) && next_filter_is_intact(instance);
}
