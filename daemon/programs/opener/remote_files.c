/* The files of the hypervisor's folder that the daemon gets, and the inotify that guards them. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <sys/inotify.h>

#include "common/file.h"
#include "programs/opener/remote.h"

#define FOLDER_EVENTS (IN_MODIFY | IN_OPEN | IN_CLOSE_NOWRITE)

static int watch(int inotify, uint32_t events, const char *dir, const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", dir, name);
	return inotify_add_watch(inotify, path, events) < 0 ? errno : 0;
}

static int give_inotify(struct op_request *op, const struct remote *remote)
{
	struct remote_answer *answer = op->answer;
	int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	answer->inotify_error = fd < 0 ? errno : watch(fd, FOLDER_EVENTS, answer->dir, "");
	watch(fd, IN_MODIFY, answer->dir, "events/enable");
	watch(fd, IN_MODIFY, remote->events_dir, "enable");
	return fd < 0 ? op_open(op, O_RDONLY, "/dev/null") : op_give(op, fd);
}

static int give_switches(struct op_request *op, const struct remote *remote)
{
	struct remote_answer *answer = op->answer;
	char list[sizeof(remote->events)], name[PATH_MAX], *rest;
	int result = 0;

	memcpy(list, remote->events, sizeof(list));
	for (const char *event = strtok_r(list, " ", &rest); event && !result;
	     event = strtok_r(NULL, " ", &rest)) {
		snprintf(name, sizeof(name), "%s/enable", event);
		if (!file_exists("%s/%s", remote->events_dir, name))
			continue;
		watch(op->fds[REMOTE_INOTIFY], IN_MODIFY, remote->events_dir, name);
		result = op_open(op, O_RDWR, "%s/%s", remote->events_dir, name);
		answer->switch_count++;
	}
	return result;
}

static int give_formats(struct op_request *op, const struct remote *remote)
{
	CLEANUP(globfree) glob_t found = { 0 };
	struct remote_answer *answer = op->answer;
	char pattern[PATH_MAX];
	int result = 0;

	snprintf(pattern, sizeof(pattern), "%s/*/format", remote->events_dir);
	glob(pattern, 0, NULL, &found);
	while (!result && answer->format_count < found.gl_pathc)
		result = op_open(op, O_RDONLY, "%s", found.gl_pathv[answer->format_count++]);
	return result;
}

int remote_give_pipes(struct op_request *op, const uint8_t *open_cpus, int inotify)
{
	struct remote_answer *answer = op->answer;

	for (uint32_t cpu = 0; cpu < CPU_LIMIT; cpu++) {
		char dir[PATH_MAX];
		int result;

		snprintf(dir, sizeof(dir), "%s/per_cpu/cpu%u", answer->dir, cpu);
		if (!file_exists("%s", dir))
			return cpu ? 0 : op_fail(op, -ENOENT, "there is no %s", dir);
		if (isset(open_cpus, cpu))
			continue;
		result = op_open(op, O_RDONLY, "%s/trace_pipe%s", dir, answer->raw ? "_raw" : "");
		/* It has not been online since the ring was loaded. */
		if (result == -ENODEV)
			continue;
		if (result)
			return result;
		/* Only now, or our own opening would be reported. */
		watch(inotify, FOLDER_EVENTS, dir, "");
		answer->cpus[answer->cpu_count++] = cpu;
	}
	return 0;
}

int remote_give_files(struct op_request *op, const struct remote *remote)
{
	const struct remote_request *request = op->body;
	const struct remote_answer *answer = op->answer;
	int result = op_open(op, O_RDWR, "%s/tracing_on", answer->dir);

	result = result ?: give_inotify(op, remote) ?: give_switches(op, remote);
	if (!result && answer->raw)
		result = give_formats(op, remote);
	return result ?: remote_give_pipes(op, request->open_cpus, op->fds[REMOTE_INOTIFY]);
}
