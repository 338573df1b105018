/*
 * The item "hypercalls": a kprobe on either side of each of KVM's hvc instructions. The request
 * is empty. Addresses and code stay in this process: the answer has function names and offsets.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/file.h"
#include "common/text.h"
#include "core/memory.h"
#include "hyp/hvc_sites.h"
#include "hyp/settings.h"
#include "programs/opener/objects.h"
#include "programs/opener/ops.h"

#define INSTRUCTION_BYTES sizeof(uint32_t)
/* What is longer than this is no function. */
#define FUNCTION_LIMIT_BYTES HVC_TEXT_CHUNK_BYTES

struct prober {
	struct op_request *op;
	struct hvc_answer *answer;
	struct bpf_object *object;
	uint32_t kprobe_type;
	/* The function that is being searched. */
	struct hvc_symbol function;
	/* Where the kernel's text lies that @text is a copy of. */
	uint64_t text_from, text_to;
	uint32_t text[HVC_TEXT_CHUNK_BYTES / INSTRUCTION_BYTES];
	/* The last failure of a probe. */
	int error;
	bool overflowed;
};

static int program_fd(const struct prober *prober, const char *name)
{
	return bpf_program__fd(bpf_object__find_program_by_name(prober->object, name));
}

/* By address, as static functions share names. The link keeps the event. */
static int attach(const struct prober *prober, const char *program, uint64_t address,
		  union hvc_cookie cookie)
{
	struct perf_event_attr attributes = { .size = sizeof(attributes),
					      .type = prober->kprobe_type,
					      .kprobe_addr = address };
	CLEANUP(cleanup_close)
	int event = (int)syscall(SYS_perf_event_open, &attributes, -1, sched_getcpu(), -1,
				 PERF_FLAG_FD_CLOEXEC);
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie.whole);

	if (event < 0)
		return -errno;
	return bpf_link_create(program_fd(prober, program), event, BPF_PERF_EVENT, &options);
}

static bool probe(struct prober *prober, uint64_t hvc, union hvc_cookie cookie)
{
	CLEANUP(cleanup_close)
	int after = attach(prober, "after_hvc", hvc + INSTRUCTION_BYTES, cookie);
	int before =
		after < 0 ? after : attach(prober, "before_hvc", hvc - INSTRUCTION_BYTES, cookie);

	if (before < 0) {
		prober->error = before;
		return false;
	}
	op_give(prober->op, before);
	op_give(prober->op, TAKE_FD(after));
	return true;
}

static void take_site(void *self, size_t index, enum hvc_obstacle obstacle, union hvc_cookie cookie)
{
	struct prober *prober = self;
	struct hvc_site *site;

	prober->overflowed |= prober->answer->count == HVC_SITE_LIMIT;
	if (prober->overflowed)
		return;
	cookie.site = prober->answer->count++;
	site = &prober->answer->sites[cookie.site];
	TEXT_SET(site->function, prober->function.name);
	site->offset = index * INSTRUCTION_BYTES;
	site->obstacle = obstacle;
	if (obstacle == HVC_PROBED &&
	    !probe(prober, prober->function.address + site->offset, cookie))
		site->obstacle = HVC_REFUSED;
}

static int copy_text(struct prober *prober, uint64_t from, uint64_t limit)
{
	const uint64_t arguments[] = { from, MIN(limit - from, HVC_TEXT_CHUNK_BYTES) };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));
	int result = bpf_prog_test_run_opts(program_fd(prober, "copy_text"), &run);

	if (result || run.retval)
		return result ?: -EFAULT;
	prober->text_from = from;
	prober->text_to = from + arguments[1];
	return bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(prober->object, "text"),
				   &(uint32_t){ 0 }, prober->text);
}

static int search(struct prober *prober, const struct hvc_symbol *symbols, size_t count)
{
	for (size_t i = 0; i + 1 < count; i++) {
		uint64_t from = symbols[i].address, to = symbols[i + 1].address;
		int result = 0;

		if (to - from > FUNCTION_LIMIT_BYTES || from % INSTRUCTION_BYTES)
			continue;
		if (from < prober->text_from || to > prober->text_to)
			result = copy_text(prober, from, symbols[count - 1].address);
		if (result)
			return result;
		prober->function = symbols[i];
		hvc_sites_find(prober->text + (from - prober->text_from) / INSTRUCTION_BYTES,
			       (to - from) / INSTRUCTION_BYTES, take_site, prober);
	}
	return 0;
}

/*
 * The hypervisor's own code comes last, and under pKVM the host must not read it. Its prefix
 * __kvm_nvhe_ does not tell where that begins: some of the host's functions have such aliases.
 */
static bool ends_host_text(const char *name)
{
	return !strcmp(name, "_etext") || strstr(name, "__hyp_text_start") ||
	       strstr(name, "__hyp_idmap_text_start");
}

/* From _stext to the symbol that ends the host's text, by address. Returns their number, or 0. */
static size_t read_symbols(FILE *list, struct hvc_symbol **symbols)
{
	struct hvc_symbol symbol;
	size_t count = 0, capacity = 0;

	while (fread(&symbol, sizeof(symbol), 1, list) == 1) {
		if (!count && strcmp(symbol.name, "_stext") != 0)
			continue;
		if (count == capacity) {
			capacity = 2 * capacity + 4096;
			*symbols = memory_must(reallocarray(*symbols, capacity, sizeof(symbol)));
		}
		(*symbols)[count++] = symbol;
		if (ends_host_text(symbol.name))
			return count;
	}
	return 0;
}

static int probe_all(struct prober *prober)
{
	CLEANUP(cleanup_close)
	int link = bpf_link_create(program_fd(prober, "list_symbols"), 0, BPF_TRACE_ITER, NULL);
	int fd = link < 0 ? link : bpf_iter_create(link);
	CLEANUP(cleanup_fclose) FILE *list = fd < 0 ? NULL : memory_must(fdopen(fd, "r"));
	CLEANUP(cleanup_free) struct hvc_symbol *symbols = NULL;
	size_t count = list ? read_symbols(list, &symbols) : 0;

	if (!count)
		return fd < 0 ? fd : -ENODATA;
	return search(prober, symbols, count);
}

static int prepare(struct prober *prober, struct op_request *op)
{
	const struct hyp_settings *settings =
		op->trusted ? NULL : op_settings(op, &hyp_settings_table);
	char type[16];

	if (!op->trusted && !settings)
		return -EPERM;
	if (settings && (!settings->enabled || settings->hypercalls == HYPERCALLS_NEVER))
		return op_fail(op, -EPERM, "the configuration forbids probing hypercalls");
#ifndef __aarch64__
	return op_fail(op, -ENODEV, "only an arm64 kernel calls a hypervisor of its own");
#endif
	if (file_read(type, sizeof(type), "/sys/bus/event_source/devices/kprobe/type") <= 0)
		return op_fail(op, -ENODEV, "the kernel lacks CONFIG_KPROBE_EVENTS");
	prober->kprobe_type = strtoul(type, NULL, 10);
	prober->object = bpf_object__open_mem(own_objects->bytes, own_objects->size, NULL);
	if (!prober->object || bpf_object__load(prober->object))
		return op_fail(op, -errno,
			       "the kernel refused the probes, which need Linux 6.0 and BTF: %m");
	return 0;
}

static int serve(struct op_request *op)
{
	CLEANUP(cleanup_free) struct prober *prober = memory_new(1, sizeof(*prober));
	int result = prepare(prober, op);

	if (result)
		return result;
	prober->op = op;
	prober->answer = op->answer;
	op_give(op, bpf_object__find_map_fd_by_name(prober->object, "calls"));
	result = probe_all(prober);
	if (result)
		return op_fail(op, result, "cannot read the kernel's code: %s", strerror(-result));
	if (prober->overflowed)
		return op_fail(op, -E2BIG, "the kernel has more than %d call sites",
			       HVC_SITE_LIMIT);
	if (op->fd_count == 1)
		return op_fail(op, -ENODEV, "no call site took a probe: %s",
			       prober->error ? strerror(-prober->error) : "the kernel has no KVM");
	op->answer_bytes = sizeof(*prober->answer);
	return 0;
}

_Static_assert(sizeof(struct hvc_answer) <= OPENER_ANSWER_BYTES, "it fits a message");

const struct opener_op hypercalls_op = { "hypercalls", 0, serve };
