#include "hyp/page.h"

#include <string.h>

#include <event-parse.h>

#include "common/text.h"
#include "core/memory.h"
#include "kernel/held.h"

#define EVENT_LIMIT 128
#define PAGE_HEADER_BYTES 16
#define COMMIT_LOST (1ULL << 31)
#define COMMIT_LOST_COUNTED (1ULL << 30)
#define COMMIT_LENGTH_MASK ((1ULL << 27) - 1)
#define RECORD_HEADER_BYTES 8
#define TYPE_BITS 5
#define DELTA_BITS 27
#define TYPE_DATA 0
#define TYPE_TIME_EXTEND 30

struct event_layout {
	char name[HYP_NAME_BYTES];
	uint16_t id;
	enum hyp_event_type type;
	enum hyp_detail detail;
	/* No bytes where the event lacks one. */
	struct {
		size_t offset;
		size_t bytes;
	} arguments[HYP_ARGUMENTS];
};

struct hyp_layout {
	struct event_layout events[EVENT_LIMIT];
	size_t count;
};

static enum hyp_event_type type_of(const char *name)
{
	static const char *const names[HYP_OTHER] = {
		[HYP_ENTER] = "hyp_enter",	    [HYP_EXIT] = "hyp_exit",
		[HYP_HCALL] = "host_hcall",	    [HYP_SMC] = "host_smc",
		[HYP_MEM_ABORT] = "host_mem_abort",
	};
	enum hyp_event_type type = 0;

	while (type < HYP_OTHER && strcmp(names[type], name) != 0)
		type++;
	return type;
}

static void find_arguments(struct event_layout *out, struct tep_event *event)
{
	const struct hyp_argument *arguments = hyp_details[out->detail].arguments;

	for (size_t i = 0; i < HYP_ARGUMENTS && arguments[i].name; i++) {
		const struct tep_format_field *field = tep_find_any_field(event, arguments[i].name);

		if (field && field->offset >= 0 && field->size > 0 &&
		    field->size <= (int)sizeof(uint64_t)) {
			out->arguments[i].offset = field->offset;
			out->arguments[i].bytes = field->size;
		}
	}
}

/*
 * These events have one common field and no pid, which libtraceevent takes in
 * its stride; it also keeps an event whose print format it cannot parse.
 */
static void add_event(struct hyp_layout *layout, struct tep_handle *tep, const char *format)
{
	struct event_layout *out = &layout->events[layout->count];
	struct tep_event *event = NULL;

	tep_parse_format(tep, &event, format, strlen(format), "hyp");
	if (!event || !event->name)
		return;
	*out = (struct event_layout){ .id = event->id,
				      .type = type_of(event->name),
				      .detail =
					      hyp_detail_named(event->name, strlen(event->name)) };
	TEXT_SET(out->name, event->name);
	find_arguments(out, event);
	layout->count++;
}

static bool has_type(const struct hyp_layout *layout, enum hyp_event_type type)
{
	for (size_t i = 0; i < layout->count; i++)
		if (layout->events[i].type == type)
			return true;
	return false;
}

struct hyp_layout *hyp_layout_read(const int *formats, size_t count)
{
	CLEANUP(cleanup_free) struct hyp_layout *layout = memory_new(1, sizeof(*layout));
	struct tep_handle *tep = memory_must(tep_alloc());
	char format[4096];

	for (size_t i = 0; i < count && layout->count < EVENT_LIMIT; i++)
		if (held_read(formats[i], format, sizeof(format)) > 0)
			add_event(layout, tep, format);
	tep_free(tep);
	return has_type(layout, HYP_ENTER) && has_type(layout, HYP_EXIT) ? TAKE_PTR(layout) : NULL;
}

void hyp_layout_free(struct hyp_layout *layout)
{
	free(layout);
}

/* Arm runs little-endian here, and nothing in a page is aligned. */
static uint64_t load(const unsigned char *at, size_t bytes)
{
	uint64_t value = 0;

	memcpy(&value, at, bytes);
	return value;
}

static bool load_arguments(const struct event_layout *known, const unsigned char *payload,
			   size_t length, struct hyp_event *event)
{
	for (size_t i = 0; i < HYP_ARGUMENTS; i++) {
		size_t offset = known->arguments[i].offset, bytes = known->arguments[i].bytes;

		if (offset + bytes > length)
			return false;
		event->arguments[i] = bytes ? load(payload + offset, bytes) : UNKNOWN;
	}
	event->value = event->arguments[0];
	return true;
}

static bool decode(const struct hyp_layout *layout, const unsigned char *payload, size_t length,
		   struct hyp_event *event, char *unknown_name)
{
	uint16_t id = load(payload, sizeof(id));

	for (const struct event_layout *known = layout->events;
	     known < layout->events + layout->count; known++) {
		if (known->id != id)
			continue;
		event->type = known->type;
		event->detail = known->detail;
		event->name = known->name;
		event->name_length = strlen(known->name);
		return !known->detail || load_arguments(known, payload, length, event);
	}
	event->type = HYP_OTHER;
	event->detail = DETAIL_NONE;
	event->name = unknown_name;
	event->name_length = snprintf(unknown_name, HYP_NAME_BYTES, "Unknown event id %u", id);
	return true;
}

static bool read_records(const struct hyp_layout *layout, const unsigned char *at, size_t left,
			 struct hyp_event event, void (*take)(void *, const struct hyp_event *),
			 void *owner)
{
	char unknown_name[HYP_NAME_BYTES];

	while (left >= RECORD_HEADER_BYTES) {
		uint32_t header = load(at, 4), word = load(at + 4, 4);
		uint32_t type = header & ((1U << TYPE_BITS) - 1);
		size_t size = RECORD_HEADER_BYTES;

		event.time_ns += header >> TYPE_BITS;
		if (type == TYPE_TIME_EXTEND) {
			event.time_ns += (uint64_t)word << DELTA_BITS;
		} else {
			/* The length counts its own four bytes. */
			size = 4 + (size_t)word;
			if (type != TYPE_DATA || size < RECORD_HEADER_BYTES + sizeof(uint16_t) ||
			    size > left ||
			    !decode(layout, at + RECORD_HEADER_BYTES, size - RECORD_HEADER_BYTES,
				    &event, unknown_name))
				return false;
			take(owner, &event);
		}
		at += size;
		left -= size;
	}
	return !left;
}

bool hyp_page_read(const struct hyp_layout *layout, uint32_t cpu, const void *page, size_t size,
		   void (*take)(void *owner, const struct hyp_event *event), void *owner)
{
	const unsigned char *data = (const unsigned char *)page + PAGE_HEADER_BYTES;
	struct hyp_event event = { .cpu = cpu, .resolution_ns = 1 };
	uint64_t commit, length;

	if (size < PAGE_HEADER_BYTES)
		return false;
	event.time_ns = load(page, 8);
	commit = load(data - 8, 8);
	length = commit & COMMIT_LENGTH_MASK;
	size -= PAGE_HEADER_BYTES;
	if (length > size)
		return false;

	if (commit & COMMIT_LOST) {
		bool counted = commit & COMMIT_LOST_COUNTED && length + 8 <= size;
		struct hyp_event lost = { .type = HYP_LOST, .cpu = cpu };

		lost.value = counted && load(data + length, 8) <= 1ULL << 48 ?
				     load(data + length, 8) :
				     UNKNOWN;
		take(owner, &lost);
	}
	return read_records(layout, data, length, event, take, owner);
}
