#include "etm/proc_maps.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "common/file.h"
#include "common/text.h"
#include "core/memory.h"
#include "core/table.h"
#include "etm/machine.h"

#define PROCESS_LIMIT 8192
#define NEW_MAPPING_LIMIT 32768
#define ANCESTOR_LIMIT 16

struct process {
	uint32_t pid;
	/* If it was forked while we watched. */
	uint32_t parent;
	bool asked;
	bool queued;
};

struct place {
	uint64_t pid;
	uint64_t start;
};

struct proc_maps {
	struct etm_opener *opener;
	struct code_files *files;
	struct perf_writer *writer;
	uint32_t only_pid;
	struct table *processes;
	struct table *new_mappings;
	struct etm_request request;
	/* The answer that waits for proc_maps_write(). */
	int list_fd;
	struct build_id ids[ETM_CODE_FD_LIMIT];
};

struct proc_maps *proc_maps_new(struct etm_opener *opener, struct code_files *files,
				struct perf_writer *writer, const struct etm_settings *settings)
{
	struct proc_maps *proc_maps = memory_new(1, sizeof(*proc_maps));

	*proc_maps = (struct proc_maps){ opener, files, writer, settings->pid, .list_fd = -1 };
	proc_maps->processes = table_new(PROCESS_LIMIT, sizeof(uint32_t), sizeof(struct process));
	proc_maps->new_mappings =
		table_new(NEW_MAPPING_LIMIT, sizeof(struct place), sizeof(struct place));
	proc_maps->request.operation = ETM_LIST_CODE;
	proc_maps->request.beside_guests = settings->beside_guests && !machine_filters_guests(0);
	return proc_maps;
}

void proc_maps_free(struct proc_maps *proc_maps)
{
	if (!proc_maps)
		return;
	table_free(proc_maps->processes);
	table_free(proc_maps->new_mappings);
	cleanup_close(&proc_maps->list_fd);
	free(proc_maps);
}

static bool in_scope(const struct proc_maps *proc_maps, uint32_t pid)
{
	return pid && pid != PERF_NONE && (!proc_maps->only_pid || pid == proc_maps->only_pid);
}

static void queue(struct proc_maps *proc_maps, struct process *process)
{
	struct etm_request *request = &proc_maps->request;

	if (process->queued || request->pid_count == ETM_PID_LIMIT)
		return;
	request->pids[request->pid_count++] = process->pid;
	process->asked = process->queued = true;
}

/* All that a new process has is its parent's or was reported. */
void proc_maps_want(struct proc_maps *proc_maps, uint32_t pid)
{
	struct process *process;

	if (!in_scope(proc_maps, pid))
		return;
	process = table_get(proc_maps->processes, &pid, NULL);
	for (int i = 0; process->parent && i < ANCESTOR_LIMIT; i++) {
		pid = process->parent;
		process = table_get(proc_maps->processes, &pid, NULL);
	}
	if (!process->asked)
		queue(proc_maps, process);
}

void proc_maps_fork(struct proc_maps *proc_maps, uint32_t pid, uint32_t parent)
{
	if (pid != parent)
		((struct process *)table_get(proc_maps->processes, &pid, NULL))->parent = parent;
}

/* A 32-bit process has another vDSO than ours, under the same name. */
static bool is_narrow_vdso(const char *path, uint64_t start)
{
	return strcmp(path, "[vdso]") == 0 && start <= UINT32_MAX;
}

bool proc_maps_mapping(struct proc_maps *proc_maps, const struct code_mapping *mapping)
{
	table_get(proc_maps->new_mappings, &(struct place){ mapping->pid, mapping->start }, NULL);
	if (in_scope(proc_maps, mapping->pid) && (mapping->build_id.size || mapping->inode) &&
	    !code_files_seek(proc_maps->files, mapping))
		queue(proc_maps, table_get(proc_maps->processes, &mapping->pid, NULL));
	return !is_narrow_vdso(mapping->path, mapping->start);
}

static bool read_entry(const struct proc_maps *proc_maps, size_t index, struct etm_mapping *entry)
{
	return pread(proc_maps->list_fd, entry, sizeof(*entry), index * sizeof(*entry)) ==
		       sizeof(*entry) &&
	       entry->file < ETM_CODE_FD_LIMIT;
}

static void keep_files(struct proc_maps *proc_maps, struct opener_answer *answer)
{
	struct etm_mapping entry;
	uint32_t kept = 0;

	proc_maps->list_fd = TAKE_FD(answer->fds[0]);
	for (size_t i = 0; read_entry(proc_maps, i, &entry); i++) {
		if (entry.file <= kept || entry.file >= answer->fd_count)
			continue;
		kept = entry.file;
		proc_maps->ids[kept] =
			code_files_add(proc_maps->files, answer->fds[kept], entry.inode);
	}
}

bool proc_maps_ask(struct proc_maps *proc_maps)
{
	struct etm_request *request = &proc_maps->request;
	struct opener_answer answer;
	char name[32];

	if (!request->pid_count)
		return false;
	answer = etm_opener_ask(proc_maps->opener, request);
	for (; request->pid_count; request->pid_count--) {
		uint32_t pid = request->pids[request->pid_count - 1];

		((struct process *)table_get(proc_maps->processes, &pid, NULL))->queued = false;
		if (file_read(name, sizeof(name), "/proc/%u/comm", pid) > 0)
			perf_writer_add_name(proc_maps->writer, pid, name);
	}
	if (!answer.error && answer.fd_count)
		keep_files(proc_maps, &answer);
	return proc_maps->list_fd >= 0;
}

void proc_maps_write(struct proc_maps *proc_maps)
{
	struct etm_mapping entry;

	for (size_t i = 0; read_entry(proc_maps, i, &entry); i++) {
		struct code_mapping mapping = {
			entry.pid,    entry.start, entry.end - entry.start,
			entry.offset, entry.inode, proc_maps->ids[entry.file],
			entry.path
		};

		if (!table_find(proc_maps->new_mappings,
				&(struct place){ entry.pid, entry.start }) &&
		    !is_narrow_vdso(entry.path, entry.start))
			perf_writer_add_mapping(proc_maps->writer, &mapping);
	}
	close(TAKE_FD(proc_maps->list_fd));
}

static struct build_id kernel_build_id(const struct etm_kernel *kernel, size_t index)
{
	char path[PATH_MAX] = "/sys/kernel/notes", notes[1024];
	CLEANUP(cleanup_close) int fd = -1;
	ssize_t size;

	if (index)
		snprintf(path, sizeof(path), "/sys/module/%s/notes/.note.gnu.build-id",
			 kernel->images[index].name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	size = read(fd, notes, sizeof(notes));
	return build_id_from_notes(notes, MAX(size, 0));
}

void proc_maps_kernel(struct proc_maps *proc_maps, char *message, size_t message_size)
{
	struct opener_answer answer =
		etm_opener_ask(proc_maps->opener, &(struct etm_request){ ETM_COPY_KERNEL });
	const struct etm_kernel *kernel = NULL;
	char path[IMAGE_PATH_BYTES];

	if (!answer.error && answer.fd_count)
		kernel = code_files_add_kernel(proc_maps->files, TAKE_FD(answer.fds[0]));
	if (!kernel) {
		text_set(message, message_size,
			 answer.error ? answer.message : "the opener's copy cannot be read");
		return;
	}
	for (size_t i = 0; i < kernel->count; i++) {
		const struct etm_kernel_image *image = &kernel->images[i];

		code_files_kernel_path(kernel, i, path);
		perf_writer_add_mapping(proc_maps->writer,
					&(struct code_mapping){ PERF_NONE, image->address,
								image->text_size,
								i ? 0 : image->address, 0,
								kernel_build_id(kernel, i), path });
	}
}
