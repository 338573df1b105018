#include "programs/replay/perfetto_tasks.h"

#include "common/text.h"
#include "kernel/vm_name.h"
#include "programs/replay/perfetto_events.h"

#define COMMAND_LINE_BYTES 8192

enum { TREE_PROCESS = 1, TREE_THREAD };
enum { PROCESS_PID = 1, PROCESS_COMMAND = 3 };
enum { THREAD_TID = 1, THREAD_NAME, THREAD_TGID };
enum { TASK_NEWTASK = 235, TASK_RENAME };
enum { TASK_PID = 1, TASK_COMM, TASK_NEW_COMM };

static void note(struct threads *threads, uint32_t tid, uint32_t pid, struct bytes text)
{
	char name[THREAD_NAME_BYTES];

	text_copy(name, sizeof(name), text.at, text.left);
	if (tid)
		threads_note(threads, tid, pid, name);
}

static void note_vm(struct threads *threads, uint32_t pid, struct bytes process)
{
	char arguments[COMMAND_LINE_BYTES] = "";
	struct vm_clues clues = { arguments, 0, "", threads_peek(threads, pid)->process, "", pid };
	struct wire_field word;
	struct vm_name vm;

	while (wire_next(&process, &word)) {
		if (word.id != PROCESS_COMMAND)
			continue;
		if (word.bytes.left + 2 > sizeof(arguments) - clues.arguments_bytes)
			break;
		memcpy(arguments + clues.arguments_bytes, word.bytes.at, word.bytes.left);
		clues.arguments_bytes += word.bytes.left + 1;
	}
	vm = vm_name_from(&clues);
	if (vm.vmm)
		threads_note_vm(threads, pid, vm.name, vm.vmm);
}

static void note_process(struct threads *threads, struct bytes process)
{
	uint32_t pid = wire_find(process, PROCESS_PID).number;
	struct bytes command = wire_find(process, PROCESS_COMMAND).bytes;
	const char *slash = memrchr(command.at, '/', command.left);

	note(threads, pid, pid,
	     bytes_from(command, slash && *command.at == '/' ? slash + 1 - command.at : 0));
	note_vm(threads, pid, process);
}

void perfetto_note_processes(struct threads *threads, struct bytes tree)
{
	struct wire_field item;

	while (wire_next(&tree, &item)) {
		if (item.id == TREE_THREAD)
			note(threads, wire_find(item.bytes, THREAD_TID).number,
			     wire_find(item.bytes, THREAD_TGID).number,
			     wire_find(item.bytes, THREAD_NAME).bytes);
		else if (item.id == TREE_PROCESS)
			note_process(threads, item.bytes);
	}
}

void perfetto_note_task(struct threads *threads, const struct wire_field *payload)
{
	struct bytes fields = payload->bytes;

	if (payload->id == SCHED_SWITCH) {
		note(threads, wire_find(fields, SWITCH_PREV_PID).number, 0,
		     wire_find(fields, SWITCH_PREV_COMM).bytes);
		note(threads, wire_find(fields, SWITCH_NEXT_PID).number, 0,
		     wire_find(fields, SWITCH_NEXT_COMM).bytes);
	} else if (payload->id == TASK_NEWTASK || payload->id == TASK_RENAME) {
		note(threads, wire_find(fields, TASK_PID).number, 0,
		     wire_find(fields, payload->id == TASK_RENAME ? TASK_NEW_COMM : TASK_COMM)
			     .bytes);
	}
}
