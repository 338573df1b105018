/* The hypervisor's folder in tracefs: finding it, setting it up, putting it back. */
#include "programs/opener/remote.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/text.h"
#include "core/buffer.h"
#include "core/log.h"
#include "hyp/ring_size.h"
#include "hyp/settings.h"

/* Lines of "VALUE PATH", to be written in their order; "-" only opens and closes. */
#define SAVED_FILE "hyp.restore"
#define SAVED_LIMIT_BYTES 32768
#define STAY_EVENTS                                                                        \
	"hyp_enter hyp_exit host_hcall host_smc host_mem_abort host_ffa_call iommu_idmap " \
	"iommu_idmap_complete vcpu_illegal_trap"

static void explain_absence(const char *tracefs, struct status *status)
{
	char text[16];
	ssize_t result = file_read(text, sizeof(text), "%s/tracing_on", tracefs);

	if (result == -EACCES || result == -EPERM)
		status_set(status, STATE_UNAVAILABLE,
			   "start it with `systemctl start hyptraced`, or as root; "
			   "kernel lockdown must not be \"confidentiality\"",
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

static bool find(struct remote *remote, const struct op_request *op)
{
	const struct remote_request *request = op->body;
	struct remote_answer *answer = op->answer;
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
		TEXT_SET(answer->name, places[i].name);
		snprintf(answer->dir, sizeof(answer->dir), "%s/%s", op->tracefs, places[i].name);
		answer->android = places[i].android;
		answer->raw = request->raw && answer->android &&
			      file_exists("%s/per_cpu/cpu0/trace_pipe_raw", answer->dir);
		remote->dir = answer->dir;
		snprintf(remote->events_dir, sizeof(remote->events_dir), "%s/events/%s",
			 remote->dir, places[i].group);
		if (file_exists("%s/tracing_on", remote->dir))
			return true;
	}
	explain_absence(op->tracefs, &answer->status);
	return false;
}

static bool is_wanted(const char *list, const char *event)
{
	char word[REMOTE_EVENT_LIST_BYTES];

	snprintf(word, sizeof(word), " %s ", event);
	return strstr(list, word);
}

/* Calls @visit for each event whose switch is not as we want it. Stops at an error. */
static int for_each_wrong_event(const struct remote *remote,
				int (*visit)(void *owner, const char *path, bool wanted),
				void *owner)
{
	DIR *dir = opendir(remote->events_dir);
	const struct dirent *entry;
	int result = dir ? 0 : -errno;

	while (dir && result >= 0 && (entry = readdir(dir))) {
		bool wanted = is_wanted(remote->events, entry->d_name);
		char path[PATH_MAX], value[8];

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

static int switch_event(void *owner, const char *path, bool wanted)
{
	return file_write(wanted ? "1" : "0", "%s", path);
}

static int write_saved(const struct op_request *op, const struct buffer *saved)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" SAVED_FILE, op->runtime_dir);
	if (!saved->length)
		return unlink(path) < 0 ? -errno : 0;
	mkdir(op->runtime_dir, 0700);
	return saved->failed ? -ENOMEM : file_replace(path, saved->data, saved->length);
}

#define ANY_PIPE "%s/per_cpu/cpu0/trace_pipe"

/* Android 16 unloads an empty ring only when a pipe closes, or tracing stops. */
static int open_and_close(const char *path)
{
	CLEANUP(cleanup_close) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	return fd < 0 ? -errno : 0;
}

/* The ring is freed, and can be resized, only once it is off and empty. */
static int save(const struct remote *remote, const struct op_request *op, const char *size)
{
	CLEANUP(buffer_free) struct buffer saved = { 0 };

	buffer_printf(&saved, "0 %s/tracing_on\n", remote->dir);
	for_each_wrong_event(remote, save_event, &saved);
	buffer_printf(&saved, "0 %s/trace\n", remote->dir);
	if (((const struct remote_answer *)op->answer)->android)
		buffer_printf(&saved, "- " ANY_PIPE "\n", remote->dir);
	buffer_printf(&saved, "%lu %s/buffer_size_kb\n", strtoul(size, NULL, 10), remote->dir);
	return write_saved(op, &saved);
}

void remote_restore(const struct op_request *op)
{
	CLEANUP(buffer_free) struct buffer left = { 0 };
	char saved[SAVED_LIMIT_BYTES];
	char *rest = saved;

	if (file_read(saved, sizeof(saved), "%s/" SAVED_FILE, op->runtime_dir) < 0)
		return;
	while (rest) {
		char *path = strsep(&rest, "\n");
		const char *value = strsep(&path, " ");
		int result = !path	     ? 0 :
			     value[0] == '-' ? open_and_close(path) :
					       file_write(value, "%s", path);

		if (result == -EBUSY && strstr(path, "/buffer_size_kb")) {
			log_warning("another program reads the hypervisor's ring, so its size "
				    "could not be set back to %s KiB yet",
				    value);
			buffer_printf(&left, "%s %s\n", value, path);
		}
	}
	write_saved(op, &left);
}

static bool is_free(const struct remote *remote, const char *size, struct status *status)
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
static bool choose_events(struct remote *remote, const char *events, struct status *status)
{
	char list[REMOTE_EVENT_LIST_BYTES], *rest = list;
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

/* Some of Android's events tell of addresses and functions, so only root can ask for more. */
static int check_events(struct op_request *op, const char *events)
{
	const struct hyp_settings *settings;

	if (!memchr(events, 0, REMOTE_EVENT_LIST_BYTES) || strchr(events, '/'))
		return op_fail(op, -EPERM, "`events` in [hyp] takes names, not paths");
	if (!events[0] || op->trusted)
		return 0;
	settings = op_settings(op, &hyp_settings_table);
	if (settings && strcmp(settings->source.events, events) != 0)
		return op_fail(op, -EPERM,
			       "`events` in [hyp] does not list these; reload hyptraced");
	return settings ? 0 : -EPERM;
}

static int set_up(struct op_request *op, const struct remote *remote, const char *old_size)
{
	const struct remote_request *request = op->body;
	struct remote_answer *answer = op->answer;
	int result = save(remote, op, old_size);
	char size[32];

	answer->ring_kb = hyp_safe_ring_kb(request->ring_bytes, sysconf(_SC_PAGESIZE));
	snprintf(size, sizeof(size), "%" PRIu64, answer->ring_kb);
	result = result ?: file_write(size, "%s/buffer_size_kb", remote->dir);
	result = result ?: for_each_wrong_event(remote, switch_event, NULL);
	if (result)
		return op_fail(op, result, "cannot set up %s: %s", remote->dir, strerror(-result));
	return remote_give_files(op, remote);
}

/* Another tool may have left Android's ring empty and yet loaded. */
static ssize_t read_size(const struct remote *remote, bool android, char *size, size_t room)
{
	ssize_t length = file_read(size, room, "%s/buffer_size_kb", remote->dir);
	char pipe[PATH_MAX];

	if (!android || !strstr(size, "(loaded)"))
		return length;
	snprintf(pipe, sizeof(pipe), ANY_PIPE, remote->dir);
	open_and_close(pipe);
	return file_read(size, room, "%s/buffer_size_kb", remote->dir);
}

static int claim(struct op_request *op)
{
	const struct remote_request *request = op->body;
	struct remote_answer *answer = op->answer;
	int result = check_events(op, request->events);
	struct remote remote;
	char size[32];

	if (result || !find(&remote, op))
		return result;
	/* Something may be left to put back from before. */
	remote_restore(op);
	if (read_size(&remote, answer->android, size, sizeof(size)) < 0)
		return op_fail(op, -EIO, "cannot read %s/buffer_size_kb", remote.dir);
	if (!is_free(&remote, size, &answer->status) ||
	    !choose_events(&remote, request->events, &answer->status))
		return 0;

	answer->status.state = STATE_RUNNING;
	result = set_up(op, &remote, size);
	if (result) {
		op_take_back(op, 0);
		remote_restore(op);
	}
	return result;
}

static int serve_remote(struct op_request *op)
{
	struct remote_answer *answer = op->answer;
	int result = claim(op);

	op->answer_bytes = sizeof(*answer);
	answer->status.state_name = NULL; /* an address of ours */
	return result;
}

/* Else the pipes would give what another program traces. */
static int serve_pipes(struct op_request *op)
{
	const struct remote_request *request = op->body;
	struct remote_answer *answer = op->answer;
	struct remote remote;

	if (op->given_count != 1 || !file_exists("%s/" SAVED_FILE, op->runtime_dir) ||
	    !find(&remote, op))
		return op_fail(op, -EPERM, "the hypervisor's folder was not set up by us");
	op->answer_bytes = sizeof(*answer);
	answer->status.state = STATE_RUNNING;
	return remote_give_pipes(op, request->open_cpus, op->given_fds[0]);
}

const struct opener_op remote_op = { "remote", sizeof(struct remote_request), serve_remote };
const struct opener_op pipes_op = { "pipes", sizeof(struct remote_request), serve_pipes };

_Static_assert(sizeof(struct remote_answer) <= OPENER_ANSWER_BYTES, "it fits a message");
