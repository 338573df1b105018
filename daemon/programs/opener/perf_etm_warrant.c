/*
 * Whether the daemon may have what it asks of ETM: as much as [etm] says, or anything
 * while it can show that root is its client, as for `record --etm`.
 */
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "common/file.h"
#include "daemon.h"
#include "etm/machine.h"
#include "etm/settings.h"
#include "programs/opener/perf_etm.h"

/*
 * Whoever connects to a socket of root's has root for a peer too, and may give its own
 * end any name. But then the far end has a name, which a client's has not.
 */
static bool is_from_root(int fd)
{
	struct sockaddr_un near = { 0 }, far;
	socklen_t near_size = sizeof(near) - 1, far_size = sizeof(far);
	struct ucred peer;
	socklen_t peer_size = sizeof(peer);

	return getsockname(fd, (struct sockaddr *)&near, &near_size) == 0 &&
	       near.sun_family == AF_UNIX && strcmp(near.sun_path, SOCKET_PATH) == 0 &&
	       getpeername(fd, (struct sockaddr *)&far, &far_size) == 0 &&
	       far_size == sizeof(far.sun_family) &&
	       getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) == 0 && peer.uid == 0 &&
	       poll(&(struct pollfd){ fd }, 1, 0) == 0; /* It has not hung up. */
}

static bool is_in_cgroup(uint32_t pid, const char *cgroup)
{
	char text[4096] = "\n";
	const char *path;
	size_t length;

	cgroup += strspn(cgroup, "/");
	for (length = strlen(cgroup); length && cgroup[length - 1] == '/';)
		length--;
	file_read(text + 1, sizeof(text) - 1, "/proc/%u/cgroup", pid);
	path = strstr(text, "\n0::/");
	if (!length || !path)
		return !length;
	path += strlen("\n0::/");
	return strncmp(path, cgroup, length) == 0 && strchr("/\n", path[length]);
}

/* The daemon hears of every process's mappings, so asking for others is no fault. */
static void keep_pids(struct etm_request *request, const struct etm_settings *settings)
{
	uint32_t count = 0;

	for (uint32_t i = 0; settings->scope != SCOPE_KERNEL && i < request->pid_count; i++)
		if ((!settings->pid || settings->pid == request->pids[i]) &&
		    is_in_cgroup(request->pids[i], settings->cgroup))
			request->pids[count++] = request->pids[i];
	request->pid_count = count;
}

static const char *forbidding_key(const struct etm_request *request,
				  const struct etm_settings *settings)
{
	if (!settings->enabled)
		return "enabled";
	if (request->operation == ETM_COPY_KERNEL && settings->scope == SCOPE_USER)
		return "scope";
	if (request->operation != ETM_OPEN_GROUP)
		return NULL;
	if (settings->scope != SCOPE_BOTH && (int)request->scope != settings->scope)
		return "scope";
	if (request->beside_guests && !settings->beside_guests)
		return "beside_guests";
	if (!machine_may_trace(request->cpu, settings->cpus))
		return "cpus";
	return settings->cgroup[0] && strcmp(request->cgroup, settings->cgroup) != 0 ? "cgroup" :
										       NULL;
}

int etm_warrant(struct op_request *op, struct etm_request *request)
{
	const struct etm_settings *settings;
	const char *key;

	if (op->trusted || (op->given_count == 1 && is_from_root(op->given_fds[0])))
		return 0;
	settings = op_settings(op, &etm_setting_table);
	if (!settings)
		return -EPERM;
	key = forbidding_key(request, settings);
	if (key)
		return op_fail(op, -EPERM,
			       "`%s` in [etm] does not allow this, and root has not asked for it",
			       key);
	keep_pids(request, settings);
	return 0;
}
