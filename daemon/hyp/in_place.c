#include "hyp/in_place.h"

#include <fcntl.h>
#include <string.h>

#include "common/file.h"
#include "common/text.h"
#include "core/memory.h"
#include "hyp/ring_copy.h"
#include "kernel/bpf_maps.h"

/* For a kernel that does not tell of new events. */
#define LOOK_PERIOD_NS (100 * NS_PER_MS)
/* For a ring that fills fast. */
#define BUSY_PERIOD_NS (20 * NS_PER_MS)
/* So fast: this part of it in one copy. */
#define BUSY_PART 16
/* Of copies that disagree with the ring's count while no other program is seen at it. */
#define SURPRISE_LIMIT 3

#define OPENER_JOURNAL "See journalctl -u 'hyptraced-opener@*'."
#define LAYOUT_REMEDY "Report this kernel's version, or set `format = text` in the section [hyp]."

struct hyp_in_place {
	const struct environment *environment;
	void (*settled)(void *owner);
	void *owner;
	char reason[256];
	const char *remedy;
	unsigned int surprises;

	struct opener_bpf *bpf;
	struct mapped_array exchange_map, positions_map;
	/* NULL unless it works. */
	struct ring_exchange *exchange;
	struct ring_position *positions;

	int pipe;
	struct notices *news;
	struct ring_decoder decoder;
	uint32_t ring_count;
	struct ring_cursor cursors[];
};

struct hyp_in_place *hyp_in_place_new(const struct environment *environment,
				      void (*settled)(void *owner), void *owner)
{
	uint32_t count = MIN(MAX(sysconf(_SC_NPROCESSORS_CONF), 1), CPU_LIMIT);
	struct hyp_in_place *in_place =
		memory_new(1, sizeof(*in_place) + count * sizeof(struct ring_cursor));

	*in_place = (struct hyp_in_place){ environment, settled, owner, .ring_count = count };
	return in_place;
}

void hyp_in_place_end(struct hyp_in_place *in_place)
{
	notices_free(TAKE_PTR(in_place->news));
}

void hyp_in_place_unload(struct hyp_in_place *in_place)
{
	hyp_in_place_end(in_place);
	mapped_array_release(&in_place->exchange_map);
	mapped_array_release(&in_place->positions_map);
	opener_bpf_free(TAKE_PTR(in_place->bpf));
	in_place->exchange = NULL;
	in_place->reason[0] = '\0';
	in_place->remedy = NULL;
	in_place->surprises = 0;
}

void hyp_in_place_free(struct hyp_in_place *in_place)
{
	if (in_place)
		hyp_in_place_unload(in_place);
	free(in_place);
}

static bool give_up(struct hyp_in_place *in_place, const char *cause, const char *remedy)
{
	char reason[sizeof(in_place->reason)];

	snprintf(reason, sizeof(reason),
		 "%s, so the text is read: it has microseconds, and costs far more", cause);
	hyp_in_place_unload(in_place);
	TEXT_SET(in_place->reason, reason);
	in_place->remedy = remedy;
	return false;
}

static bool map_all(struct hyp_in_place *in_place)
{
	const struct opener_bpf *bpf = in_place->bpf;

	mapped_array_init(&in_place->exchange_map, bpf, "exchange", sizeof(struct ring_exchange));
	mapped_array_init(&in_place->positions_map, bpf, "positions", sizeof(struct ring_position));
	if (!mapped_array_at(&in_place->positions_map, in_place->ring_count - 1))
		return false;
	in_place->positions = mapped_array_at(&in_place->positions_map, 0);
	in_place->exchange = mapped_array_at(&in_place->exchange_map, 0);
	return in_place->exchange;
}

static void on_attached(void *owner, int error, const char *message)
{
	struct hyp_in_place *in_place = owner;

	if (error)
		give_up(in_place, message, OPENER_REMEDY);
	else if (!opener_bpf_attached(in_place->bpf, "copy"))
		give_up(in_place, "BPF does not fit this kernel's ring, or cannot attach",
			OPENER_JOURNAL);
	else if (!map_all(in_place))
		give_up(in_place, "BPF's maps cannot be read", "Restart hyptraced.");
	in_place->settled(in_place->owner);
}

bool hyp_in_place_load(struct hyp_in_place *in_place)
{
	if (in_place->reason[0])
		return in_place->bpf && opener_bpf_busy(in_place->bpf);
	if (!file_exists("/sys/kernel/btf/vmlinux"))
		return give_up(in_place, "the kernel has no BTF",
			       "Build it with CONFIG_DEBUG_INFO_BTF.");
	TEXT_SET(in_place->reason, "it is loading");
	in_place->bpf = opener_bpf_new(in_place->environment->loop, "hyp", on_attached, in_place);
	opener_bpf_size_map(in_place->bpf, "positions", in_place->ring_count);
	opener_bpf_attach(in_place->bpf, NULL);
	return true;
}

static enum ring_result run(struct hyp_in_place *in_place, enum ring_task task, uint32_t ring)
{
	struct ring_exchange *exchange = in_place->exchange;

	exchange->key = (uintptr_t)exchange;
	exchange->task = task;
	exchange->ring = ring;
	exchange->result = RING_NOT_RUN;
	posix_fadvise(in_place->pipe, (off_t)exchange->key, 0, POSIX_FADV_NORMAL);
	return exchange->result;
}

/* It has woken us, and every ring is looked at anyway. */
static void take_news(void *self, const void *ring)
{
}

bool hyp_in_place_begin(struct hyp_in_place *in_place, int pipe)
{
	if (!in_place->exchange)
		return false;
	in_place->pipe = pipe;
	memset(in_place->cursors, 0, in_place->ring_count * sizeof(*in_place->cursors));
	memset(in_place->positions, 0, in_place->ring_count * sizeof(*in_place->positions));
	if (in_place->surprises >= SURPRISE_LIMIT)
		return give_up(in_place, "the ring's pages are not as expected", LAYOUT_REMEDY);
	if (run(in_place, RING_DESCRIBE, 0) != RING_DONE ||
	    !ring_decoder_init(&in_place->decoder, &in_place->exchange->layout))
		return give_up(in_place, "the ring's layout is not recognised", LAYOUT_REMEDY);
	in_place->exchange->watched = false;
	in_place->news =
		notices_new(in_place->environment, "hyp", in_place->bpf, "news", take_news, NULL);
	return true;
}

static bool take_copy(struct hyp_in_place *in_place, struct hyp_parser *parser, uint64_t *delay_ns)
{
	const struct ring_exchange *copy = in_place->exchange;
	struct ring_cursor *cursor = &in_place->cursors[copy->ring];
	enum ring_verdict verdict =
		copy->cpu < CPU_LIMIT ? ring_copy_read(&in_place->decoder, cursor, copy, parser) :
					RING_MALFORMED;

	if (verdict >= RING_DISTURBED)
		return false;
	in_place->positions[copy->ring] = cursor->position;
	hyp_model_expect_more(parser->model, copy->cpu, verdict == RING_HAS_MORE);
	if (verdict == RING_HAS_MORE)
		*delay_ns = 0;
	else if ((copy->page_count - 1) * BUSY_PART >= copy->ring_pages)
		*delay_ns = MIN(*delay_ns, BUSY_PERIOD_NS);
	return true;
}

bool hyp_in_place_read(struct hyp_in_place *in_place, struct hyp_parser *parser, uint64_t *delay_ns)
{
	enum ring_result result;

	if (in_place->news)
		notices_drain(in_place->news);
	*delay_ns = in_place->news && in_place->exchange->watched ? NEVER : LOOK_PERIOD_NS;
	for (uint32_t ring = 0; (result = run(in_place, RING_COPY, ring)) == RING_DONE;
	     ring = in_place->exchange->ring + 1)
		if (!take_copy(in_place, parser, delay_ns))
			break;
	/* The kernel skips a kprobe's program while another runs. */
	if (result == RING_NOT_RUN)
		*delay_ns = BUSY_PERIOD_NS;
	if (result == RING_NOT_RUN || result == RING_NOTHING_NEW)
		return true;
	in_place->surprises++;
	return false;
}

void hyp_in_place_excuse(struct hyp_in_place *in_place)
{
	in_place->surprises = 0;
}

bool hyp_in_place_status(const struct hyp_in_place *in_place, struct source_status *status)
{
	bool works = in_place->exchange;

	*status = (struct source_status){
		.source = "hypervisor_nanoseconds",
		.state = source_state_name(works ? SOURCE_FLOWING : SOURCE_MISSING),
		.provider = works ? "BPF, which reads the ring in place" : NULL,
		.reason = works ? NULL : in_place->reason,
		.remedy = in_place->remedy,
		.events = UNKNOWN,
	};
	return in_place->reason[0];
}
