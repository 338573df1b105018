#include "kernel/instance.h"

#include <errno.h>
#include <sys/inotify.h>

#include "common/hash.h"
#include "common/text.h"
#include "core/memory.h"
#include "kernel/symbols.h"

static const char *remedy_for(const struct held *refusal)
{
	switch (refusal->unanswered ? 0 : -refusal->error) {
	case ENOENT:
		return "Mount tracefs: mount -t tracefs nodev /sys/kernel/tracing. The kernel "
		       "needs CONFIG_FTRACE.";
	case EACCES:
	case EPERM:
		return "Run hyptraced from its systemd unit or as root, on a kernel that is not "
		       "locked down.";
	case EROFS:
		return "Let hyptraced-opener@.service write to tracefs: ProtectKernelTunables= "
		       "must be off there.";
	case ENOMEM:
		return "Free some memory, or configure a smaller ring.";
	case EBUSY:
		return "Stop the tool that is reading this instance.";
	default:
		return refusal->error == -EMFILE ? "Raise the service's LimitNOFILE=." :
						   OPENER_REMEDY;
	}
}

static int ask(struct instance *instance, struct opener_call **call, const char *item,
	       struct held *held, size_t size)
{
	struct opener_question question = { item, &instance->request, sizeof(instance->request),
					    .command = instance->opener };

	if (!held_ask(held, call, &question, size))
		return 0;
	TEXT_SET(instance->reason, held->message);
	instance->remedy = remedy_for(held);
	return held->error;
}

static void keep_event(struct instance *instance, size_t index, int *fds)
{
	char *text = memory_reserve(FORMAT_LIMIT_BYTES);
	ssize_t length = held_read(fds[EVENT_FILE_FORMAT], text, FORMAT_LIMIT_BYTES);

	if (length > 0) {
		buffer_add(&instance->events[index].format, text, length);
		instance->events[index].filter = TAKE_FD(fds[EVENT_FILE_FILTER]);
		instance->events[index].enable = TAKE_FD(fds[EVENT_FILE_ENABLE]);
		instance->present |= 1ULL << index;
	}
	memory_release(text, FORMAT_LIMIT_BYTES);
}

static void forget_event(struct instance *instance, size_t index)
{
	close(instance->events[index].filter);
	close(instance->events[index].enable);
	buffer_free(&instance->events[index].format);
	instance->present &= ~(1ULL << index);
	instance->enabled &= instance->present;
}

static int find_events(struct instance *instance, struct opener_call **call)
{
	CLEANUP(held_close) struct held found = { 0 };
	int result = ask(instance, call, "events", &found, sizeof(uint64_t));

	for (size_t i = 0, at = 0; i < INSTANCE_EVENT_LIMIT && at < found.fd_count; i++) {
		if (!(*(uint64_t *)found.body >> i & 1))
			continue;
		if (!(instance->present >> i & 1))
			keep_event(instance, i, found.fds + at);
		at += EVENT_FILES;
	}
	return result;
}

int instance_find_events(struct instance *instance)
{
	struct opener_call *call = NULL;
	int result = find_events(instance, &call);

	opener_cancel(call);
	return result;
}

static uint64_t hash_settings(const struct instance *instance)
{
	const struct instance_answer *answer = instance->files.body;
	uint64_t hash = 0;
	char text[1280];

	for (size_t i = 0; i < answer->setting_count; i++) {
		held_read(instance->files.fds[INSTANCE_SETTINGS + i], text, sizeof(text));
		hash = hash_mix(hash, hash_bytes(text, strlen(text)));
	}
	return hash;
}

static int read_settings(struct instance *instance)
{
	char text[1024];

	instance->settings_hash = hash_settings(instance);
	held_read(instance->files.fds[INSTANCE_HEADER_PAGE], text, sizeof(text));
	if (page_layout_parse(text, &instance->layout))
		return 0;
	TEXT_SET(instance->reason, "events/header_page in tracefs is not understood");
	instance->remedy = "Use Linux 6.1 or later.";
	return -EBADMSG;
}

int instance_create(struct instance *instance)
{
	struct opener_call *call = NULL;
	int result;

	instance_close(instance);
	result = ask(instance, &call, "instance", &instance->files, sizeof(struct instance_answer));
	result = result ?: read_settings(instance) ?: find_events(instance, &call);
	opener_cancel(call);
	return result;
}

void instance_select(struct instance *instance, uint64_t wanted)
{
	uint64_t wrong = (wanted ^ instance->enabled) & instance->present;

	for (size_t i = 0; i < INSTANCE_EVENT_LIMIT; i++)
		if (wrong >> i & 1 && !held_switch(instance->events[i].enable, wanted >> i & 1))
			instance->enabled ^= 1ULL << i;
}

void instance_close(struct instance *instance)
{
	instance_select(instance, 0);
	for (size_t i = 0; i < INSTANCE_EVENT_LIMIT; i++)
		if (instance->present >> i & 1)
			forget_event(instance, i);
	held_close(&instance->files);
}

static int count_enabled(const struct instance *instance)
{
	char listed[INSTANCE_EVENT_LIMIT * 64];
	int count = 0;

	held_read(instance->files.fds[INSTANCE_SET_EVENT], listed, sizeof(listed));
	for (const char *at = listed; *at; at++)
		count += *at == '\n';
	return count;
}

/* The files of an unloaded module's event stay dead, even if it is loaded again. */
static bool check_event(struct instance *instance, size_t index)
{
	const char *filter = instance_plan(instance)->events[index].filter ?: "none";
	char text[256];
	ssize_t length = held_read(instance->events[index].filter, text, sizeof(text));
	int on = held_is_on(instance->events[index].enable);

	if (on < 0 || length < 0) {
		forget_event(instance, index);
		return true;
	}
	text[strcspn(text, "\n")] = '\0';
	return on == (int)(instance->enabled >> index & 1) && strcmp(text, filter) == 0;
}

bool instance_check(struct instance *instance)
{
	struct inotify_event event;
	uint64_t before = instance->present;
	bool none_added = count_enabled(instance) == __builtin_popcountll(instance->enabled);
	bool intact = read(instance->files.fds[INSTANCE_EMPTIED], &event, sizeof(event)) <= 0 &&
		      hash_settings(instance) == instance->settings_hash;

	for (size_t i = 0; i < INSTANCE_EVENT_LIMIT; i++)
		if (instance->present >> i & 1)
			intact &= check_event(instance, i);
	return intact && (none_added || instance->present != before);
}
