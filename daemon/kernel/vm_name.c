#include "kernel/vm_name.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "common/file.h"
#include "common/text.h"

/* Every VMM has its name near the front. */
#define ARGUMENTS_LIMIT_BYTES 16384

struct vmm {
	const char *name;
	const char *program; /* both are fnmatch() patterns */
	const char *thread;
	const char *name_option;
	const char *socket_options[2];
};

static const struct vmm vmms[] = {
	{ "qemu", "qemu*", "CPU */KVM", "name" },
	{ "qemu", "kvm", "CPU */KVM", "name" },
	{ "firecracker", "firecracker*", "fc_vcpu *", "id", { "api-sock" } },
	{ "cloud-hypervisor", "cloud-hypervis*", "vcpu[0-9]*", NULL, { "api-socket" } },
	{ "crosvm", "crosvm*", "crosvm_vcpu*", "name", { "socket", "s" } },
};

static const char *last_part(const char *path)
{
	return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static const struct vmm *find_vmm(const struct vm_clues *clues)
{
	for (const struct vmm *vmm = vmms; vmm < vmms + ARRAY_SIZE(vmms); vmm++)
		if (!fnmatch(vmm->program, last_part(clues->arguments), 0) ||
		    !fnmatch(vmm->program, clues->process, 0) ||
		    !fnmatch(vmm->thread, clues->thread, 0))
			return vmm;
	return NULL;
}

/* The value of "-OPTION VALUE", "--OPTION VALUE" or "--OPTION=VALUE"; "" if there is none. */
static const char *find_option(const struct vm_clues *clues, const char *option)
{
	const char *end = clues->arguments + clues->arguments_bytes;

	for (const char *word = clues->arguments; option && word < end; word += strlen(word) + 1) {
		const char *rest = word + strspn(word, "-");

		if (rest == word || strncmp(rest, option, strlen(option)) != 0)
			continue;
		rest += strlen(option);
		if (rest < end && (*rest == '=' || *rest == '\0'))
			return rest + 1;
	}
	return "";
}

/* Copies one item of "a,b=c", in which a comma is doubled. Returns the next, or NULL. */
static const char *copy_item(char *out, size_t size, const char *item)
{
	size_t length = 0;

	for (; *item && (*item != ',' || *++item == ','); item++)
		if (length + 1 < size)
			out[length++] = *item;
	out[length] = '\0';
	return *item ? item : NULL;
}

/* From "VALUE,other=x" or "other=x,KEY=VALUE", with @key as "KEY=". */
static void copy_keyed(char *out, size_t size, const char *list, const char *key)
{
	for (const char *item = list; item;) {
		bool keyed = strncmp(item, key, strlen(key)) == 0;
		bool bare = item == list && item[strcspn(item, ",=")] != '=';

		item = copy_item(out, size, keyed ? item + strlen(key) : item);
		if (keyed || bare)
			return;
	}
	*out = '\0';
}

static void name_by_option(char *name, const struct vmm *vmm, const struct vm_clues *clues)
{
	const char *value = find_option(clues, vmm->name_option);

	if (strcmp(vmm->name, "qemu") == 0)
		copy_keyed(name, VM_NAME_BYTES, value, "guest=");
	else if (strcmp(value, "anonymous-instance") != 0)
		text_set(name, VM_NAME_BYTES, value);
}

static bool is_among(const char *word, const char *const *words)
{
	while (*words && strcmp(*words, word) != 0)
		words++;
	return *words;
}

/* "web" of /run/web.sock and of /run/web/api.sock. */
static void name_by_socket(char *name, const char *option)
{
	static const char *const plain[] = { "api",    "control", "socket",	 "ch",
					     "ch-api", "clh-api", "crosvm",	 "cloud-hypervisor",
					     "root",   "vm",	  "firecracker", NULL };
	static const char *const shared[] = { "run", "tmp", "var", ".", NULL };
	char path[256];
	char *part;

	copy_keyed(path, sizeof(path), option, "path=");
	part = (char *)last_part(path);
	if (strrchr(part, '.'))
		*strrchr(part, '.') = '\0';
	while (part > path && (!*part || is_among(part, plain))) {
		part[-1] = '\0';
		part = (char *)last_part(path);
	}
	if (!is_among(part, plain) && !is_among(part, shared))
		text_set(name, VM_NAME_BYTES, part);
}

/* Undoes systemd's \xNN. */
static void unescape(char *text)
{
	char *out = text;

	while (*text) {
		if (strncmp(text, "\\x", 2) != 0 || !isxdigit((unsigned char)text[2]) ||
		    !isxdigit((unsigned char)text[3])) {
			*out++ = *text++;
			continue;
		}
		*out++ = (char)strtoul((char[]){ text[2], text[3], '\0' }, NULL, 16);
		text += 4;
	}
	*out = '\0';
}

static bool cut_suffix(char *text, const char *suffix)
{
	char *dot = strrchr(text, '.');

	if (!dot || strcmp(dot, suffix) != 0)
		return false;
	*dot = '\0';
	return true;
}

/* NULL if this part of a cgroup's path names no VM, as a slice or a login session does not. */
static const char *name_in_cgroup(char *part, const char *parent, bool is_daemon)
{
	int skipped = 0;

	unescape(part);
	if (strcmp(parent, "firecracker") == 0)
		return part;
	if (cut_suffix(part, ".service"))
		return is_daemon && strncmp(part, "user@", 5) != 0 ? part : NULL;
	if (!cut_suffix(part, ".scope") || strncmp(part, "machine-", 8) != 0)
		return NULL;
	/* libvirt's run number differs at each start. */
	if (strncmp(part, "machine-qemu-", 13) == 0)
		skipped = 6 + (int)strspn(part + 13, "0123456789");
	return part + 8 + (skipped && part[7 + skipped] == '-' ? skipped : 0);
}

/* From the text of /proc/PID/cgroup: the unified hierarchy's path, or else the first one's. */
static void cgroup_path_from(char *path, size_t size, const char *cgroups)
{
	const char *unified = strncmp(cgroups, "0::", 3) == 0 ? cgroups : strstr(cgroups, "\n0::");
	const char *start = strchr(unified ?: cgroups, '/') ?: "";

	text_copy(path, size, start, strcspn(start, "\n"));
}

static void name_by_cgroup(char *name, const struct vm_clues *clues)
{
	const char *parent = "";
	char path[1024];
	char *rest = path;

	cgroup_path_from(path, sizeof(path), clues->cgroups);
	for (char *part; (part = strsep(&rest, "/")); parent = part) {
		const char *found = name_in_cgroup(part, parent, clues->is_daemon);

		if (found)
			text_set(name, VM_NAME_BYTES, found);
	}
}

struct vm_name vm_name_from(const struct vm_clues *clues)
{
	const struct vmm *vmm = find_vmm(clues);
	struct vm_name found = { .vmm = vmm ? vmm->name : NULL };

	TEXT_SET(found.process, clues->process);
	cgroup_path_from(found.cgroup, sizeof(found.cgroup), clues->cgroups);
	if (vmm) {
		name_by_option(found.name, vmm, clues);
		TEXT_SET(found.uuid, find_option(clues, "uuid"));
	}
	for (size_t i = 0; vmm && i < ARRAY_SIZE(vmm->socket_options) && !found.name[0]; i++)
		name_by_socket(found.name, find_option(clues, vmm->socket_options[i]));
	if (!found.name[0])
		name_by_cgroup(found.name, clues);
	if (!found.name[0] && !vmm)
		TEXT_SET(found.name, clues->process[0] ? clues->process : clues->thread);
	if (!found.name[0])
		snprintf(found.name, sizeof(found.name), "%s-%u", found.vmm ?: "vm", clues->pid);
	return found;
}

static bool is_child_of_init(uint32_t pid)
{
	char status[512] = "";

	file_read(status, sizeof(status), "/proc/%u/status", pid);
	return strstr(status, "\nPPid:\t1\n");
}

struct vm_name vm_name_read(uint32_t pid, const char *process, const char *thread, bool is_vm)
{
	char arguments[ARGUMENTS_LIMIT_BYTES] = "";
	char cgroups[4096] = "";
	ssize_t length =
		is_vm ? file_read(arguments, sizeof(arguments), "/proc/%u/cmdline", pid) : 0;
	struct vm_clues clues = { arguments, MAX(length, 0), cgroups, process, thread, pid };

	file_read(cgroups, sizeof(cgroups), "/proc/%u/cgroup", pid);
	clues.is_daemon = is_vm && is_child_of_init(pid);
	return vm_name_from(&clues);
}

const char *vmm_name_find(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_SIZE(vmms); i++)
		if (strcmp(vmms[i].name, name) == 0)
			return vmms[i].name;
	return NULL;
}

bool vmm_is_named(const char *process, const char *thread)
{
	return find_vmm(&(struct vm_clues){ "", 0, "", process, thread });
}

/* "/kubepods/burstable/podUID/..." or, under systemd, "...-podUID.slice" with underscores. */
void pod_from_cgroup(char pod[UUID_BYTES], const char *cgroup)
{
	const char *at = strstr(cgroup, "kubepods");

	*pod = '\0';
	while (at && !*pod && (at = strstr(at + 1, "pod")))
		if (strspn(at + strlen("pod"), "0123456789abcdef-_") == UUID_BYTES - 1)
			text_copy(pod, UUID_BYTES, at + strlen("pod"), UUID_BYTES - 1);
	for (char *mark = pod; (mark = strchr(mark, '_'));)
		*mark = '-';
}
