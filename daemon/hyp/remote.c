#include "hyp/remote.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "common/file.h"
#include "core/buffer.h"
#include "core/log.h"

#define PAGE_HEADER_BYTES 16
/* Lines of "VALUE PATH", to be written in their order. */
#define SAVED_FILE "hyp.restore"
#define SAVED_LIMIT_BYTES 32768
#define STAY_EVENTS "hyp_enter hyp_exit host_hcall host_smc host_mem_abort"

uint64_t hyp_safe_ring_kb(uint64_t size_bytes, uint64_t page_bytes)
{
	/* Past this many pages the headers add up to a page, and no size is safe. */
	uint64_t most_bytes = page_bytes / PAGE_HEADER_BYTES * page_bytes;
	uint64_t least_kb = page_bytes / 1024 + 1;
	uint64_t kb = MIN(size_bytes, most_bytes) / 1024;

	while (kb > least_kb &&
	       howmany(kb * 1024, page_bytes - PAGE_HEADER_BYTES) != howmany(kb * 1024, page_bytes))
		kb--;
	/* The kernel's own default: two pages, less what would spill into a third. */
	return MAX(kb, 2 * page_bytes / 1024 - 1);
}

static void explain_absence(const char *tracefs, struct status *status)
{
	char text[16];
	ssize_t result = file_read(text, sizeof(text), "%s/tracing_on", tracefs);

	if (result == -EACCES || result == -EPERM)
		status_set(status, STATE_UNAVAILABLE,
			   "start it with `systemctl start hyptraced`, whose unit gives it "
			   "CAP_DAC_OVERRIDE; kernel lockdown must not be \"confidentiality\"",
			   "no permission to use %s", tracefs);
	else if (result < 0)
		status_set(status, STATE_UNAVAILABLE,
			   "mount -t tracefs tracefs /sys/kernel/tracing",
			   "tracefs is not mounted at %s", tracefs);
	else
		status_set(status, STATE_NOT_APPLICABLE,
			   "for stays at EL2, boot an arm64 kernel built with "
			   "CONFIG_NVHE_EL2_DEBUG with kvm-arm.mode=protected",
			   "this kernel does not trace its hypervisor");
}

bool hyp_remote_find(struct hyp_remote *remote, const char *tracefs, struct status *status)
{
	static const struct {
		const char *name;
		const char *group;
		bool android;
	} places[] = {
		{ "remotes/hypervisor", "hypervisor" },
		{ "hypervisor", "hypervisor", true },
		{ "hyp", "hyp", true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		*remote = (struct hyp_remote){ places[i].name, places[i].android };
		snprintf(remote->dir, sizeof(remote->dir), "%s/%s", tracefs, places[i].name);
		snprintf(remote->events_dir, sizeof(remote->events_dir), "%s/events/%s",
			 remote->dir, places[i].group);
		if (file_exists("%s/tracing_on", remote->dir))
			return true;
	}
	explain_absence(tracefs, status);
	return false;
}

static bool is_wanted(const char *list, const char *event)
{
	char word[HYP_EVENT_LIST_BYTES];

	snprintf(word, sizeof(word), " %s ", event);
	return strstr(list, word);
}

/* Calls @visit for each event whose switch is not as we want it. Stops at an error. */
static int for_each_wrong_event(const struct hyp_remote *remote,
				int (*visit)(void *owner, const char *path, bool wanted),
				void *owner)
{
	DIR *dir = opendir(remote->events_dir);
	const struct dirent *entry;
	int result = dir ? 0 : -errno;

	while (dir && result >= 0 && (entry = readdir(dir))) {
		bool wanted = is_wanted(remote->events, entry->d_name);
		char path[2 * HYP_PATH_BYTES + 16], value[8];

		snprintf(path, sizeof(path), "%s/%s/enable", remote->events_dir, entry->d_name);
		if (entry->d_name[0] != '.' && file_read(value, sizeof(value), "%s", path) > 0 &&
		    (value[0] == '1') != wanted)
			result = visit(owner, path, wanted);
	}
	if (dir)
		closedir(dir);
	return result;
}

static int save_event(void *saved, const char *path, bool wanted)
{
	buffer_printf(saved, "%d %s\n", !wanted, path);
	return 0;
}

static int switch_event(void *changed, const char *path, bool wanted)
{
	*(bool *)changed = true;
	return file_write(wanted ? "1" : "0", "%s", path);
}

/* An event that someone adds to ours does no harm, and is counted under its name. */
static int switch_event_on(void *changed, const char *path, bool wanted)
{
	return wanted ? switch_event(changed, path, wanted) : 0;
}

bool hyp_remote_mend_events(const struct hyp_remote *remote)
{
	bool changed = false;

	for_each_wrong_event(remote, switch_event_on, &changed);
	return changed;
}

static int write_saved(const struct environment *environment, const struct buffer *saved)
{
	char path[HYP_PATH_BYTES];

	snprintf(path, sizeof(path), "%s/" SAVED_FILE, environment->runtime_dir);
	if (!saved->length)
		return unlink(path) < 0 ? -errno : 0;
	return saved->failed ? -ENOMEM : file_replace(path, saved->data, saved->length);
}

/* The ring is freed, and can be resized, only once it is off and empty. */
static int save(const struct hyp_remote *remote, const struct environment *environment,
		const char *size)
{
	CLEANUP(buffer_free) struct buffer saved = { 0 };

	buffer_printf(&saved, "0 %s/tracing_on\n", remote->dir);
	for_each_wrong_event(remote, save_event, &saved);
	buffer_printf(&saved, "0 %s/trace\n", remote->dir);
	buffer_printf(&saved, "%lu %s/buffer_size_kb\n", strtoul(size, NULL, 10), remote->dir);
	return write_saved(environment, &saved);
}

void hyp_remote_restore(const struct environment *environment)
{
	CLEANUP(buffer_free) struct buffer left = { 0 };
	char saved[SAVED_LIMIT_BYTES];
	char *rest = saved;

	if (file_read(saved, sizeof(saved), "%s/" SAVED_FILE, environment->runtime_dir) < 0)
		return;
	while (rest) {
		char *path = strsep(&rest, "\n");
		const char *value = strsep(&path, " ");
		int result = path ? file_write(value, "%s", path) : 0;

		if (result == -EBUSY && strstr(path, "/buffer_size_kb")) {
			log_warning("another program reads the hypervisor's ring, so its size "
				    "could not be set back to %s KiB yet",
				    value);
			buffer_printf(&left, "%s %s\n", value, path);
		}
	}
	write_saved(environment, &left);
}

static bool is_free(const struct hyp_remote *remote, const char *size, struct status *status)
{
	char remedy[sizeof(status->remedy)];
	char on[8];

	file_read(on, sizeof(on), "%s/tracing_on", remote->dir);
	if (on[0] == '1') {
		snprintf(remedy, sizeof(remedy),
			 "when that program is done, write 0 to tracing_on and a byte to trace in "
			 "%s",
			 remote->dir);
		status_set(status, STATE_UNAVAILABLE, remedy,
			   "another program has switched hypervisor tracing on, and two readers "
			   "would steal each other's events");
		return false;
	}
	if (strstr(size, "(loaded)")) {
		snprintf(remedy, sizeof(remedy),
			 "stop whoever reads a trace_pipe there, then `echo > %s/trace`",
			 remote->dir);
		status_set(status, STATE_UNAVAILABLE, remedy,
			   "the hypervisor's ring is busy: another program reads it, or left "
			   "events in it");
		return false;
	}
	return true;
}

/* Android's events are among the defaults, so only a name that the user gave must exist. */
static bool choose_events(struct hyp_remote *remote, const char *events, struct status *status)
{
	char list[HYP_EVENT_LIST_BYTES], *rest = list;
	const char *name;

	snprintf(list, sizeof(list), "%s", events[0] ? events : STAY_EVENTS);
	snprintf(remote->events, sizeof(remote->events), " ");
	while ((name = strsep(&rest, " ,"))) {
		size_t used = strlen(remote->events);

		if (!name[0])
			continue;
		snprintf(remote->events + used, sizeof(remote->events) - used, "%s ", name);
		if (events[0] && !file_exists("%s/%s/enable", remote->events_dir, name)) {
			status_set(status, STATE_UNAVAILABLE,
				   "correct `events` in the section [hyp]",
				   "%s has no event \"%s\"", remote->events_dir, name);
			return false;
		}
	}
	return true;
}

bool hyp_remote_claim(struct hyp_remote *remote, const struct environment *environment,
		      uint64_t size_bytes, const char *events, struct status *status)
{
	char size[32];
	bool changed;
	int result;

	/* Something may be left to put back from before. */
	hyp_remote_restore(environment);
	result = (int)file_read(size, sizeof(size), "%s/buffer_size_kb", remote->dir);
	if (!is_free(remote, size, status) || !choose_events(remote, events, status))
		return false;

	remote->size_kb = hyp_safe_ring_kb(size_bytes, sysconf(_SC_PAGESIZE));
	if (result >= 0)
		result = save(remote, environment, size);
	snprintf(size, sizeof(size), "%" PRIu64, remote->size_kb);
	if (result >= 0)
		result = file_write(size, "%s/buffer_size_kb", remote->dir);
	if (result >= 0)
		result = for_each_wrong_event(remote, switch_event, &changed);
	if (result >= 0)
		return true;

	hyp_remote_restore(environment);
	status_set(status, STATE_UNAVAILABLE,
		   "tracefs and /run/hyptraced must be writable: the unit needs CAP_DAC_OVERRIDE, "
		   "and no ProtectKernelTunables",
		   "cannot set up %s: %s", remote->dir, strerror(-result));
	return false;
}
