/*
 * Copies the pages of the hypervisor's rings, which are the host's memory, so that the
 * kernel need not print their events. Nothing is consumed.
 *
 * The daemon runs it by calling fadvise() on one of the pipes, which does nothing else; the
 * kernel's tracing code itself takes no hook. The rings are found through that file, which
 * the call holds, and they are not freed while a pipe is open. Of the daemon's numbers, a
 * ring's is checked and a page's is taken modulo the ring's size. No address comes from a
 * map or goes to one.
 *
 * While a pipe is open the kernel has a work item poll the rings, ten times a second. The
 * second program looks at them then, and wakes the daemon only if there is news.
 */
#include "kernel.h"

#include "hyp_shared.h"

enum hyp_enter_exit_reason {
	HYP_REASON_SMC,
	HYP_REASON_HVC,
	HYP_REASON_SYS,
	HYP_REASON_PSCI,
	HYP_REASON_HOST_ABORT,
	HYP_REASON_GUEST_EXIT,
	HYP_REASON_ERET_HOST,
	HYP_REASON_ERET_GUEST,
};

struct remote_event_format_hyp_enter {
	uint8_t reason;
	int vcpu;
} RELOCATED;

struct remote_event_format_hyp_exit {
	uint8_t reason;
	int vcpu;
} RELOCATED;

struct buffer_data_page {
	uint64_t time_stamp;
	unsigned char data[0];
} RELOCATED;

struct trace_buffer_meta {
	uint32_t meta_page_size;
	struct {
		uint32_t id;
	} RELOCATED reader;
	uint64_t entries;
	uint64_t pages_touched;
} RELOCATED;

struct ring_buffer_desc {
	int cpu;
	unsigned int nr_page_va;
	unsigned long meta_va;
	unsigned long page_va[0];
} RELOCATED;

struct trace_buffer_desc {
	int nr_cpus;
	char __data[0];
} RELOCATED;

struct remote_event {
	char name[RING_EVENT_NAME_BYTES];
	unsigned short id;
} RELOCATED;

struct trace_remote {
	struct trace_buffer_desc *trace_buffer_desc;
	struct remote_event *events;
	unsigned long nr_events;
} RELOCATED;

struct work_struct {
	void (*func)(struct work_struct *);
} RELOCATED;

struct timer_list {
	void (*function)(struct timer_list *);
} RELOCATED;

struct delayed_work {
	struct work_struct work;
	struct timer_list timer;
} RELOCATED;

struct trace_remote_iterator {
	struct trace_remote *remote;
	struct delayed_work poll_work;
} RELOCATED;

struct super_block {
	unsigned long s_magic;
} RELOCATED;

struct inode {
	struct super_block *i_sb;
	void *i_private;
} RELOCATED;

struct qstr {
	const unsigned char *name;
} RELOCATED;

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
} RELOCATED;

struct path {
	struct dentry *dentry;
} RELOCATED;

struct file {
	void *private_data;
	struct inode *f_inode;
	struct path f_path;
} RELOCATED;

#define TRACEFS_MAGIC 0x74726163
#define BPF_F_RDONLY 8

MAPPED_ARRAY(exchange, struct ring_exchange);
MAPPED_ARRAY(positions, struct ring_position);

/* What kind_of() gives for a pipe's work item. The daemon cannot write it. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_RDONLY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, uint64_t);
} poll_kind SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RING_PAGE_LIMIT_BYTES);
} news SEC(".maps");

#define OFFSET(type, member) bpf_core_field_offset(struct type, member)

/* The rings' descriptions lie end to end, and all have as many pages. */
struct search {
	const char *first;
	uint64_t stride;
	uint32_t ring_count;
	/* With the reader's spare, which is the first. */
	uint32_t page_count;
	uint32_t from;
	/* Once a ring is found. */
	uint32_t ring;
	const struct ring_buffer_desc *found;
	uint64_t wanted_page;
};

static __always_inline const struct trace_buffer_meta *meta_of(const struct ring_buffer_desc *ring)
{
	return (const void *)BPF_CORE_READ(ring, meta_va);
}

static long look_at_ring(uint32_t step, struct search *search)
{
	uint32_t index = search->from + step;
	const struct ring_position *position = bpf_map_lookup_elem(&positions, &index);
	const struct ring_buffer_desc *ring =
		(const void *)(search->first + index * search->stride);
	const struct trace_buffer_meta *meta;

	if (!position || index >= search->ring_count ||
	    BPF_CORE_READ(ring, nr_page_va) != search->page_count)
		return 1;
	meta = meta_of(ring);
	if (BPF_CORE_READ(meta, entries) == position->entries)
		return 0;
	search->ring = index;
	search->found = ring;
	search->wanted_page = position->page;
	return 1;
}

static __always_inline struct search begin_search(const struct trace_remote *remote, uint32_t from)
{
	const struct trace_buffer_desc *all = BPF_CORE_READ(remote, trace_buffer_desc);
	const char *first = (const char *)all + OFFSET(trace_buffer_desc, __data);
	const struct ring_buffer_desc *ring = (const void *)first;
	uint32_t page_count = BPF_CORE_READ(ring, nr_page_va);

	return (struct search){ first,
				OFFSET(ring_buffer_desc, page_va) + page_count * sizeof(long),
				BPF_CORE_READ(all, nr_cpus), page_count, from };
}

/* Sets search->found to the first ring that has new events. */
static __always_inline void find_news(struct search *search)
{
	/* The verifier inlines the loop with a count of 64 bits, so the upper half must be clear.
	 */
	if (search->from < search->ring_count)
		bpf_loop(bounded(search->ring_count - search->from, 1 << 16), look_at_ring, search,
			 0);
}

/* BPF has no barrier but an atomic operation. */
static __always_inline void order_reads(struct ring_exchange *shared)
{
	__sync_lock_test_and_set(&shared->barrier, 0);
}

struct copy {
	struct ring_exchange *shared;
	const char *addresses;
	const struct trace_buffer_meta *meta;
	uint64_t first_page;
	uint32_t ring_pages;
	uint32_t page_bytes;
	bool failed;
};

/* The writer raises a page's length once a record is whole, and then the ring's count. */
static long copy_page(uint32_t step, struct copy *copy)
{
	struct ring_exchange *shared = copy->shared;
	const struct trace_buffer_meta *meta = copy->meta;
	uint64_t place = 1 + (copy->first_page + step) % copy->ring_pages;
	char *out = shared->pages + bounded((uint64_t)step * copy->page_bytes, RING_COPY_BYTES);
	const char *page = NULL;
	uint64_t length = 0;

	shared->entries_before = BPF_CORE_READ(meta, entries);
	order_reads(shared);
	copy->failed = bpf_probe_read_kernel(&page, sizeof(page),
					     copy->addresses + place * sizeof(page)) ||
		       bpf_probe_read_kernel(&length, sizeof(length),
					     page + offsetof(struct ring_page, length)) ||
		       length > copy->page_bytes - sizeof(struct ring_page);
	if (copy->failed)
		return 1;
	order_reads(shared);
	copy->failed =
		bpf_probe_read_kernel(
			out,
			bounded(length + sizeof(struct ring_page) - 1, RING_PAGE_LIMIT_BYTES) + 1,
			page) != 0;
	__builtin_memcpy(out + offsetof(struct ring_page, length), &length, sizeof(length));
	return copy->failed;
}

static __always_inline bool is_page_size(uint32_t bytes)
{
	return bytes >= RING_COPY_BYTES / RING_COPY_PAGES && bytes <= RING_PAGE_LIMIT_BYTES &&
	       !(bytes & (bytes - 1));
}

static __always_inline enum ring_result copy_ring(struct ring_exchange *shared,
						  const struct search *search)
{
	const struct ring_buffer_desc *ring = search->found;
	const struct trace_buffer_meta *meta = meta_of(ring);
	struct copy copy = { shared, (const char *)ring + OFFSET(ring_buffer_desc, page_va), meta,
			     .ring_pages = search->page_count - 1,
			     .page_bytes = BPF_CORE_READ(meta, meta_page_size) };
	uint64_t tail = BPF_CORE_READ(meta, pages_touched);
	uint64_t room, count;

	if (!is_page_size(copy.page_bytes) || search->page_count <= RING_LEAST_PAGES)
		return RING_UNKNOWN_LAYOUT;
	room = RING_COPY_BYTES / copy.page_bytes;
	copy.first_page = ring_first_page(search->wanted_page, tail, copy.ring_pages, room);
	count = tail - copy.first_page + 1 < room ? tail - copy.first_page + 1 : room;
	bpf_loop(count, copy_page, &copy, 0);
	order_reads(shared);

	shared->ring = search->ring;
	shared->cpu = BPF_CORE_READ(ring, cpu);
	shared->ring_pages = copy.ring_pages;
	shared->page_bytes = copy.page_bytes;
	shared->page_count = count;
	shared->first_page = copy.first_page;
	shared->tail_before = tail;
	shared->tail_after = BPF_CORE_READ(meta, pages_touched);
	shared->entries_after = BPF_CORE_READ(meta, entries);
	shared->swapped = BPF_CORE_READ(meta, reader.id) != 0;
	return copy.failed ? RING_UNKNOWN_LAYOUT : RING_DONE;
}

struct listing {
	struct ring_layout *layout;
	const char *events;
};

static long list_event(uint32_t index, struct listing *listing)
{
	const struct remote_event *event =
		(const void *)(listing->events + index * bpf_core_type_size(struct remote_event));
	uint64_t place = bounded(index, RING_EVENT_LIMIT);
	uint16_t id = BPF_CORE_READ(event, id);

	bpf_probe_read_kernel_str(listing->layout->events[place].name, RING_EVENT_NAME_BYTES,
				  (const char *)event + OFFSET(remote_event, name));
	listing->layout->events[place].id = id;
	return 0;
}

#define REASON(name)                   \
	layout->reasons[RING_##name] = \
		bpf_core_enum_value(enum hyp_enter_exit_reason, HYP_REASON_##name)
#define ENTER(member) OFFSET(remote_event_format_hyp_enter, member)
#define EXIT(member) OFFSET(remote_event_format_hyp_exit, member)

static __always_inline bool is_known(const struct search *search)
{
	const struct ring_buffer_desc *ring = (const void *)search->first;
	const struct trace_buffer_meta *meta = meta_of(ring);

	return is_page_size(BPF_CORE_READ(meta, meta_page_size)) &&
	       search->page_count > RING_LEAST_PAGES && OFFSET(buffer_data_page, time_stamp) == 0 &&
	       OFFSET(buffer_data_page, data) == sizeof(struct ring_page) &&
	       ENTER(reason) == EXIT(reason) && ENTER(vcpu) == EXIT(vcpu) &&
	       bpf_core_field_size(struct remote_event_format_hyp_enter, reason) == 1 &&
	       bpf_core_field_size(struct remote_event_format_hyp_enter, vcpu) == 4;
}

static __always_inline enum ring_result
describe(struct ring_layout *layout, const struct trace_remote *remote, const struct search *search)
{
	struct listing listing = { layout, (const char *)BPF_CORE_READ(remote, events) };
	uint64_t count = BPF_CORE_READ(remote, nr_events);

	layout->edge_bytes = bpf_core_type_size(struct remote_event_format_hyp_enter);
	layout->reason_offset = ENTER(reason);
	layout->vcpu_offset = ENTER(vcpu);
	REASON(HVC);
	REASON(SMC);
	REASON(SYS);
	REASON(PSCI);
	REASON(HOST_ABORT);
	REASON(GUEST_EXIT);
	REASON(ERET_HOST);
	REASON(ERET_GUEST);
	count = count < RING_EVENT_LIMIT ? count : RING_EVENT_LIMIT;
	layout->event_count = count;
	bpf_loop(count, list_event, &listing, 0);
	return is_known(search) ? RING_DONE : RING_UNKNOWN_LAYOUT;
}

/* The compiler makes two numbers of @wanted. */
static __always_inline bool is_named(const struct dentry *dentry, const char wanted[16])
{
	uint64_t name[2] = { 0 }, words[2];

	__builtin_memcpy(words, wanted, sizeof(words));
	bpf_probe_read_kernel_str(name, sizeof(name), BPF_CORE_READ(dentry, d_name.name));
	return name[0] == words[0] && name[1] == words[1];
}

#define IS_NAMED(dentry, text) is_named(dentry, text "\0\0\0\0\0\0\0\0")

/* NULL unless @file is remotes/NAME/per_cpu/cpuN/trace_pipe of a real tracefs. */
static __always_inline const struct trace_remote *remote_of(const struct file *file)
{
	const struct inode *inode = BPF_CORE_READ(file, f_inode);
	const struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
	const struct dentry *top = BPF_CORE_READ(dentry, d_parent, d_parent, d_parent, d_parent);
	const struct trace_remote_iterator *iterator = BPF_CORE_READ(file, private_data);
	const struct trace_remote *remote;

	if (BPF_CORE_READ(inode, i_sb, s_magic) != TRACEFS_MAGIC ||
	    !IS_NAMED(dentry, "trace_pipe") || !IS_NAMED(top, "remotes"))
		return NULL;
	remote = BPF_CORE_READ(iterator, remote);
	return remote == BPF_CORE_READ(inode, i_private) ? remote : NULL;
}

/* Tells a work item's function by its distance from the timer's, which is no address. */
static __always_inline uint64_t kind_of(const struct delayed_work *work)
{
	return (uint64_t)BPF_CORE_READ(work, work.func) -
	       (uint64_t)BPF_CORE_READ(work, timer.function);
}

static __always_inline void learn_poll_kind(const struct file *file)
{
	const struct trace_remote_iterator *iterator = BPF_CORE_READ(file, private_data);
	uint64_t *kind = bpf_map_lookup_elem(&poll_kind, &(uint32_t){ 0 });

	if (kind && bpf_core_field_exists(iterator->poll_work))
		*kind = kind_of(&iterator->poll_work);
}

static __always_inline int on_advice(const struct file *file, uint64_t offset)
{
	struct ring_exchange *shared = bpf_map_lookup_elem(&exchange, &(uint32_t){ 0 });
	const struct trace_remote *remote;
	struct search search;

	if (!shared || !offset || offset != shared->key)
		return 0;
	remote = remote_of(file);
	if (!remote) {
		shared->result = RING_UNKNOWN_LAYOUT;
		return 0;
	}
	search = begin_search(remote, shared->ring);
	if (shared->task == RING_DESCRIBE) {
		learn_poll_kind(file);
		shared->result = describe(&shared->layout, remote, &search);
		return 0;
	}
	find_news(&search);
	shared->result = search.found ? copy_ring(shared, &search) : RING_NOTHING_NEW;
	return 0;
}

SEC("fentry/generic_fadvise")
int BPF_PROG(copy__1, const struct file *file, uint64_t offset)
{
	return on_advice(file, offset);
}

SEC("kprobe/generic_fadvise")
int BPF_KPROBE(copy__2, const struct file *file, uint64_t offset)
{
	return on_advice(file, offset);
}

/* The work item queues itself anew, and a pipe's release waits for it before the rings go. */
SEC("fentry/queue_delayed_work_on")
int look(uint64_t *ctx)
{
	struct ring_exchange *shared = bpf_map_lookup_elem(&exchange, &(uint32_t){ 0 });
	const uint64_t *kind = bpf_map_lookup_elem(&poll_kind, &(uint32_t){ 0 });
	const struct trace_remote_iterator *iterator;
	struct search search;
	uint64_t work = 0;

	bpf_probe_read_kernel(&work, sizeof(work), &ctx[2]);
	if (!shared || !kind || !*kind || kind_of((const void *)work) != *kind)
		return 0;
	iterator = (const void *)(work - OFFSET(trace_remote_iterator, poll_work));
	search = begin_search(BPF_CORE_READ(iterator, remote), 0);
	find_news(&search);
	shared->watched = true;
	if (search.found)
		bpf_ringbuf_output(&news, &search.ring, sizeof(search.ring), BPF_RB_FORCE_WAKEUP);
	return 0;
}
