/* The sentences that explain a stay. */
#include <inttypes.h>
#include <string.h>

#include "common/words.h"
#include "views/why_parts.h"

#define SAID_BEFORE 3

/* In ESR_EL2. */
#define EXCEPTION_CLASS(esr) ((esr) >> 26 & 0x3f)
#define CLASS_FETCH 0x20
#define CLASS_DATA 0x24
#define IS_WRITE(esr) ((esr) >> 6 & 1)

static struct word duration(uint64_t ns)
{
	return format_duration(ratio(ns, 1));
}

static const char *title_of(const struct span_report *span)
{
	return span->name ?: span->label ?: span->kind;
}

static void say_arguments(char *text, size_t size, const struct span_report *span)
{
	for (size_t i = 0; i < span->arguments.count; i++)
		why_say(text, size, "%s%s=%s", i ? " " : " (", span->argument_items[i].name,
			span->argument_items[i].value);
	why_say(text, size, "%s", span->arguments.count ? ")" : "");
}

static const char *access_of(uint64_t esr)
{
	if (esr != UNKNOWN && EXCEPTION_CLASS(esr) == CLASS_DATA)
		return IS_WRITE(esr) ? "a write" : "a read";
	return esr != UNKNOWN && EXCEPTION_CLASS(esr) == CLASS_FETCH ? "a fetch" : "an access";
}

static void say_cause(struct why *why, const struct span *stay)
{
	struct explanation *out = &why->explanation;
	const struct span_report *span = why->span;
	bool is_call = stay->detail == DETAIL_HCALL || stay->detail == DETAIL_PROBED ||
		       (span->name && stay->detail != DETAIL_SMC);

	if (stay->detail == DETAIL_ABORT)
		SAY(out->because, "%s by the host faulted at stage 2",
		    access_of(span->arguments.count ? stay->values[ABORT_ESR] : UNKNOWN));
	else if (is_call)
		SAY(out->because, "the hypercall %s", title_of(span));
	else if (stay->detail == DETAIL_SMC)
		SAY(out->because, "the SMC %s", title_of(span));
	else
		SAY(out->because, "it entered for %s", title_of(span));
	if (span->caller)
		SAY(out->because, ", from %s", span->caller);
	if (stay->detail == DETAIL_HCALL && stay->values[HCALL_INVALID] == 1)
		SAY(out->because, ", which the hypervisor refused as invalid");
	if (stay->detail != DETAIL_PROBED)
		say_arguments(out->because, sizeof(out->because), span);
	SAY(out->because, ".");
	if (!span->name && stay->detail == DETAIL_HCALL)
		SAY(out->because, " The kernel's BTF has its name; a capture takes that by --btf.");
	else if (!span->name && !is_call && !strcmp(title_of(span), "hvc"))
		SAY(out->because, " `hyptracectl record --hypercalls` tells which hypercall.");
}

static void say_host(const struct owner *host, struct evidence *out)
{
	if (host->tid == UNKNOWN)
		SAY(out->text, "the thread on that CPU is not known.");
	else if (!host->tid)
		SAY(out->text, "that CPU was in its idle task.");
	else
		SAY(out->text, "%s[%" PRIu64 "] was on that CPU.",
		    host->process[0] ? host->process : "thread", host->tid);
}

static void say_inside(const struct field_list *list, struct evidence *out)
{
	const struct span_report *spans = list->items;

	for (size_t i = list->count; i-- > 0;) {
		SAY(out->text, "%s", title_of(&spans[i]));
		say_arguments(out->text, sizeof(out->text), &spans[i]);
		SAY(out->text, i ? ", " : ".");
	}
}

static void say_before(const struct field_list *list, uint64_t start_ns, struct evidence *out)
{
	const struct span_report *spans = list->items;

	for (size_t i = 0; i < MIN(list->count, SAID_BEFORE); i++) {
		const struct span_report *span = &spans[i];

		SAY(out->text, "%s%s", i ? "; " : "", title_of(span));
		if (!span->label && span->process)
			SAY(out->text, " %s", span->process);
		SAY(out->text, " for %s", duration(span->duration_ns).text);
		if (span->end_ns < start_ns)
			SAY(out->text, ", until %s earlier",
			    duration(start_ns - span->end_ns).text);
	}
	SAY(out->text, list->count ? "." : "nothing earlier of that CPU is in memory.");
}

static void say_frame(const struct delayed_frame *frame, struct evidence *out)
{
	SAY(out->text, " Frame %" PRIu64 " of CRTC %" PRIu64 " was late", frame->vblank_seq,
	    frame->crtc);
	if (frame->delay_ns == UNKNOWN)
		SAY(out->text, " then, but is not known to have needed that CPU.");
	else
		SAY(out->text, ", and its critical path lost %s there.",
		    duration(frame->delay_ns).text);
}

static void say_delayed(const struct stay_account *account, struct evidence *out)
{
	for (size_t i = 0; i < account->vcpus.count; i++) {
		const struct delayed_vcpu *vcpu = &account->vcpu_items[i];

		SAY(out->text, "%s%s[%" PRIu64 "] by %s%s", i ? "; " : "",
		    vcpu->vm[0] ? vcpu->vm : "vCPU", vcpu->tid, duration(vcpu->delay_ns).text,
		    vcpu->own ? "" : ", as it waited for that CPU");
	}
	SAY(out->text, account->vcpus.count ? "." : "no vCPU that is known of.");
	for (size_t i = 0; i < account->frames.count; i++)
		say_frame(&account->frame_items[i], out);
	if (!account->frames.count)
		SAY(out->text, " No late frame is known at that time.");
}

void why_say_stay(struct why *why, const struct span *stay, bool is_longest)
{
	const struct stay_account *account = why->stay;

	SAY(why->explanation.verdict, "CPU %u stayed in the hypervisor for %s at %s%s.", stay->cpu,
	    duration(why->stall_ns).text,
	    format_time(ratio(stay->start_ns, 1), ratio(why->wall_offset_ns, 1)).text,
	    is_longest ? ", the longest known" : "");
	say_cause(why, stay);
	say_host(&why->explanation.cause.owner, why_add_evidence(why, "host"));
	if (account->inside.count)
		say_inside(&account->inside, why_add_evidence(why, "inside"));
	say_before(&account->before, stay->start_ns, why_add_evidence(why, "before"));
	say_delayed(account, why_add_evidence(why, "delayed"));
}
