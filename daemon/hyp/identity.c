#include "hyp/identity.h"

#include <string.h>

#include "common/file.h"
#include "common/text.h"
#include "kvm/name.h"

static void read_cgroup(struct hyp_identity *identity)
{
	char text[4096];

	file_read(text, sizeof(text), "/proc/%u/cgroup", identity->tid);
	cgroup_path_from(identity->cgroup, sizeof(identity->cgroup), text);
}

static void read_name(char name[16], uint32_t tid)
{
	char text[32];

	file_read(text, sizeof(text), "/proc/%u/comm", tid);
	text_set(name, 16, text);
}

void hyp_identify(struct hyp_identity *identity)
{
	static const char key[] = "\nTgid:\t";
	char status[512];
	const char *pid;

	file_read(status, sizeof(status), "/proc/%u/status", identity->tid);
	pid = strstr(status, key);
	if (!pid)
		return;
	identity->pid = strtoul(pid + strlen(key), NULL, 10);
	read_name(identity->thread, identity->tid);
	read_name(identity->process, identity->pid);
	read_cgroup(identity);
}
