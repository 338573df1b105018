/* Which stay is meant, and the facts about it. why_stay_words.c puts them into sentences. */
#include "views/why_stay.h"

#include <errno.h>
#include <string.h>

#include "common/text.h"
#include "core/stay_story.h"
#include "views/why_parts.h"

/* By then a frame that the stay made late has been shown. */
#define AFTERMATH_NS (250 * NS_PER_MS)

struct request {
	uint64_t from_ns;
	uint64_t to_ns;
	uint64_t cpu;
};

struct search {
	struct interval when;
	uint64_t cpu;
	uint64_t next;
	bool found;
	struct stay_story story;
};

static const struct field request_rows[] = {
	FIELD(struct request, from_ns, NUMBER, "Only stays that end at or after this."),
	FIELD(struct request, to_ns, NUMBER, "Only stays that begin at or before this."),
	FIELD(struct request, cpu, NUMBER, "Only stays of this CPU."),
};
const struct field_table stay_request_fields =
	FIELD_TABLE("StayRequest", struct request, request_rows);

static const struct field vcpu_rows[] = {
	FIELD(struct delayed_vcpu, vm, TEXT, "Its VM."),
	FIELD(struct delayed_vcpu, tid, NUMBER, "Its thread."),
	FIELD(struct delayed_vcpu, delay_ns, NUMBER, "How much of the stay it could not run."),
	FIELD(struct delayed_vcpu, own, BOOL, "The stay was its own; else it waited for that CPU."),
};
static const struct field_table vcpu_fields =
	FIELD_TABLE("DelayedVcpu", struct delayed_vcpu, vcpu_rows);

static const struct field frame_rows[] = {
	FIELD(struct delayed_frame, device, TEXT, "Its device."),
	FIELD(struct delayed_frame, crtc, NUMBER, "Its CRTC."),
	FIELD(struct delayed_frame, vblank_seq, NUMBER, "Its number."),
	FIELD(struct delayed_frame, delay_ns, NUMBER,
	      "How much of the stay a thread on its critical path needed that CPU; null if none is "
	      "known to have."),
};
static const struct field_table frame_fields =
	FIELD_TABLE("DelayedFrame", struct delayed_frame, frame_rows);

static const struct field account_rows[] = {
	FIELD(struct stay_account, inside, LIST, "Android's events within it, the last first.",
	      .table = &span_report_fields),
	FIELD(struct stay_account, before, LIST, "What its CPU did just before, the last first.",
	      .table = &span_report_fields),
	FIELD(struct stay_account, vcpus, LIST, "The vCPUs that it delayed.",
	      .table = &vcpu_fields),
	FIELD(struct stay_account, frames, LIST, "The late frames that were under way.",
	      .table = &frame_fields),
};
const struct field_table stay_account_fields =
	FIELD_TABLE("StayAccount", struct stay_account, account_rows);

static const struct history *history_of(const struct hub *hub)
{
	return hub_view(hub, history_view.name);
}

/* Of equals, the first that is offered stays. */
static bool is_better(const struct search *search, const struct span *stay)
{
	return stay->label && intervals_touch(span_interval(stay), search->when) &&
	       (search->cpu == UNKNOWN || search->cpu == stay->cpu) &&
	       (!search->found || span_duration_ns(stay) > span_duration_ns(&search->story.stay));
}

/* These were told when the stay ended, and so know most. */
static void search_stories(struct search *search, const struct stay_source *stays)
{
	const struct stay_story *story;

	for (size_t i = 0; (story = stays->story(stays->self, i)); i++) {
		if (!is_better(search, &story->stay))
			continue;
		search->story = *story;
		search->found = true;
	}
}

static void search_ring(struct search *search, const struct span_ring *ring,
			const struct activity_source *activity)
{
	for (uint64_t i = MAX(search->next, span_ring_first(ring)); i < ring->written; i++) {
		const struct span *span = span_ring_get(ring, i);

		if (span_role(ring, span) != ROLE_STAY || !is_better(search, span))
			continue;
		stay_story_tell(&search->story, ring, i, activity);
		search->found = true;
	}
	search->next = ring->written;
}

/* The history has kept it alone, for its length or for a late frame. */
static void visit_kept(void *self, const struct span_ring *ring, const struct span *span)
{
	struct search *search = self;

	if (!is_better(search, span))
		return;
	search->story = (struct stay_story){ *span };
	search->found = true;
}

int why_stay_search(struct hub *hub, struct call *call)
{
	const struct request *asked = call->parameters;
	const struct interval when = { asked->from_ns == UNKNOWN ? 0 : asked->from_ns,
				       asked->to_ns };
	struct search *search = call->state = call->state ?: calloc(1, sizeof(*search));

	if (!search)
		return call_fail(call, -ENOMEM, "the daemon is out of memory; try again");
	if (when.from_ns > when.to_ns)
		return call_fail(call, -EINVAL, "give from_ns and to_ns in order");
	search->when = when;
	search->cpu = asked->cpu;
	if (hub->environment.live)
		hub_catch_up(hub);
	search_stories(search, &hub->environment.stays);
	search_ring(search, history_ring_of(history_of(hub), ROLE(STAY))->ring,
		    &hub->environment.activity);
	if (!hub->environment.live && !call->ended &&
	    (!search->found || hub->now_ns - MIN(hub->now_ns, AFTERMATH_NS) < when.to_ns))
		return CALL_WAIT;
	history_each(history_of(hub), ROLE(STAY), when, visit_kept, search);
	return CALL_DONE;
}

struct inquiry {
	const struct hub *hub;
	const struct span *stay;
	uint64_t host_tid;
	struct stay_account *account;
};

static uint64_t shared_ns(const struct span *stay, struct interval when)
{
	uint64_t from_ns = MAX(stay->start_ns, when.from_ns), to_ns = MIN(stay->end_ns, when.to_ns);

	return to_ns - MIN(from_ns, to_ns);
}

static void add_vcpu(const struct inquiry *inquiry, uint32_t tid, uint64_t delay_ns, bool own)
{
	struct stay_account *account = inquiry->account;
	struct delayed_vcpu *vcpu = &account->vcpu_items[account->vcpus.count];

	if (account->vcpus.count == STAY_DELAYED_LIMIT)
		return;
	account->vcpus.count++;
	*vcpu = (struct delayed_vcpu){ .tid = tid, .delay_ns = delay_ns, .own = own };
	TEXT_SET(vcpu->vm, threads_peek(inquiry->hub->environment.threads, tid)->vm);
}

static void visit_wait(void *self, const struct span_ring *ring, const struct span *wait)
{
	const struct inquiry *inquiry = self;
	uint64_t delay_ns = shared_ns(inquiry->stay, span_interval(wait));

	if (wait->cpu == inquiry->stay->cpu && wait->pid != inquiry->stay->pid && delay_ns)
		add_vcpu(inquiry, wait->pid, delay_ns, false);
}

/* Its thread was the one that the stay interrupted, or was waiting for that CPU. */
static bool needed_cpu(const struct step *step, const struct inquiry *inquiry)
{
	if (step->owner.tid == inquiry->host_tid)
		return step->owner.tid && step->owner.tid != UNKNOWN;
	return step->owner.cpu == inquiry->stay->cpu && !strcmp(step->state ?: "", "waiting");
}

static uint64_t path_delay_ns(const struct explanation *frame, const struct inquiry *inquiry)
{
	const struct span *stay = inquiry->stay;
	uint64_t most_ns = 0;

	for (size_t i = 0; i < frame->path.count; i++) {
		const struct step *step = &frame->steps[i];

		if (needed_cpu(step, inquiry))
			most_ns = MAX(most_ns, shared_ns(stay, (struct interval){ step->start_ns,
										  step->end_ns }));
	}
	return most_ns ?: UNKNOWN;
}

static void visit_frame(void *self, const struct span_ring *ring, const struct span *span)
{
	const struct inquiry *inquiry = self;
	struct stay_account *account = inquiry->account;
	struct delayed_frame *frame = &account->frame_items[account->frames.count];
	const char *crtc = strchr(span_ring_text(ring, span->track) ?: "", ' ');
	struct why_request asked = { .frame = span->values[0] };
	struct call call = { .parameters = &asked, .now_ns = inquiry->hub->now_ns };
	const struct collector *collector = inquiry->hub->collectors;
	struct explanation explanation = { 0 };

	if (!(span->flags & SPAN_TROUBLE) || !crtc || account->frames.count == STAY_DELAYED_LIMIT)
		return;
	account->frames.count++;
	asked.crtc = strtoull(crtc, NULL, 10);
	*frame = (struct delayed_frame){ "", asked.crtc, asked.frame, UNKNOWN };
	TEXT_SET(frame->device, span_ring_text(ring, span->device));
	TEXT_SET(asked.device, frame->device);
	while (!collector->ops->explain)
		collector++;
	if (collector->ops->explain(collector->self, &call, &explanation) == CALL_DONE)
		frame->delay_ns = path_delay_ns(&explanation, inquiry);
}

static void find_delayed(struct inquiry *inquiry)
{
	const uint64_t tid = inquiry->host_tid;
	const struct span *stay = inquiry->stay;
	struct stay_account *account = inquiry->account;
	const struct stay_source *stays = &inquiry->hub->environment.stays;

	if (tid != UNKNOWN && (stay->pid || stays->add_vcpu(stays->self, tid, NULL, NULL)))
		add_vcpu(inquiry, tid, span_duration_ns(stay), true);
	history_each(history_of(inquiry->hub), ROLE(VCPU_WAIT), span_interval(stay), visit_wait,
		     inquiry);
	history_each(history_of(inquiry->hub), ROLE(FRAME), span_interval(stay), visit_frame,
		     inquiry);
	account->vcpus.items = account->vcpu_items;
	account->frames.items = account->frame_items;
}

/* The stay's own word, or its probe's, goes before the scheduler's. */
static struct owner host_of(const struct stay_story *story, const struct span_report *report,
			    struct threads *threads)
{
	const struct span *stay = &story->stay;
	struct owner host = NO_OWNER;
	const struct thread *thread;
	bool scheduled;

	host.cpu = stay->cpu;
	if (stay->pid || stay->detail == DETAIL_PROBED)
		host.tid = stay->pid ?: stay->values[PROBED_TID];
	else if (story->host_known)
		host.tid = story->host.tid;
	if (host.tid == UNKNOWN || !host.tid)
		return host;
	scheduled = story->host_known && story->host.tid == host.tid;
	thread = threads_peek(threads, host.tid);
	host.pid = (scheduled ? story->host.pid : 0) ?: thread->pid ?: UNKNOWN;
	TEXT_SET(host.process, report->process	     ?:
				       thread->vm[0] ? thread->vm :
			       scheduled	     ? story->host.name :
						       thread->name);
	return host;
}

static void list_earlier(struct stay_account *account, const struct stay_story *story,
			 const struct span_ring *ring, const struct span_reader *reader)
{
	size_t inside = 0;

	for (size_t i = 0; i < story->earlier_count; i++) {
		const struct span *span = &story->earlier[i];

		span_report_fill_for(&account->spans[i], ring, span, reader);
		inside += inside == i && span_role(ring, span) == ROLE_HYP_EVENT &&
			  span->start_ns >= story->stay.start_ns;
	}
	account->inside = (struct field_list){ account->spans, inside };
	account->before =
		(struct field_list){ account->spans + inside, story->earlier_count - inside };
}

static int refuse(const struct hub *hub, struct call *call, const struct span_ring *ring)
{
	const struct search *search = call->state;

	if (!hub->environment.stays.story(hub->environment.stays.self, 0)->stay.label)
		return call_fail(call, -ENOENT,
				 "no stay in the hypervisor was traced; see `hyptracectl status`");
	if (hub->environment.live && search->when.from_ns < history_whole_from_ns(ring))
		return call_fail(call, -ENOENT,
				 "the stays of that time are no longer in memory; `hyptracectl "
				 "record` keeps them all");
	return call_fail(call, -ENOENT,
			 "no stay is known at that time%s; `hyptracectl stream --hyp --history "
			 "--min 0` lists them",
			 search->cpu == UNKNOWN ? "" : " on that CPU");
}

int why_stay(const struct hub *hub, struct call *call, struct why *why)
{
	const struct search *search = call->state;
	const struct span *stay = &search->story.stay;
	const struct span_ring *ring = history_ring_of(history_of(hub), ROLE(STAY))->ring;
	const struct span_reader reader = { hub->environment.threads, call->root };
	struct explanation *out = &why->explanation;

	if (!search->found)
		return refuse(hub, call, ring);
	field_clear(&overlap_fields, &why->overlapped);
	span_report_fill_for(&why->span_item, ring, stay, &reader);
	why->span = &why->span_item;
	why->stay = &why->stay_item;
	why->stall_ns = span_duration_ns(stay);
	out->kind = "stay";
	out->start_ns = stay->start_ns;
	out->end_ns = stay->end_ns;
	cause_set(&out->cause, CAUSE_HYPERVISOR, why->span->name ?: why->span->label);
	out->cause.owner = host_of(&search->story, why->span, reader.threads);
	list_earlier(&why->stay_item, &search->story, ring, &reader);
	find_delayed(&(struct inquiry){ hub, stay, out->cause.owner.tid, &why->stay_item });
	why_say_stay(why, stay, !search->when.from_ns && search->when.to_ns == NEVER);
	return CALL_DONE;
}
