/* Why for a frame or a fence. The collector that has the graph finds the critical path. */
#include <string.h>

#include "views/why_parts.h"

static const char *what_was_inferred(const struct explanation *explanation)
{
	bool commit = false, member = false;

	if (explanation->runs_unseen)
		return "who held the engine. This driver tells neither when a job ran nor what it "
		       "needed.";
	if (explanation->activity && !strcmp(explanation->activity, "asleep"))
		return "that a frame was meant. A sleep cannot be told from a pause in the "
		       "content.";
	if (explanation->activity && !strcmp(explanation->kind, "display"))
		return "that the kernel's worker waited, from there being no idle CPU.";
	if (explanation->activity)
		return "the limit, from a CPU that was idle meanwhile.";
	for (size_t i = 0; i < explanation->path.count; i++) {
		const struct step *step = &explanation->steps[i];

		commit |= step->inferred && !step->owner.fence[0];
		member |= step->inferred && step->owner.fence[0];
	}
	if (commit && member)
		return "the commit, from a worker's wait; which merged fence came last.";
	if (commit || member)
		return commit ? "the commit, from a worker's wait." :
				"which merged fence came last.";
	return "from the timing of flips and signals.";
}

static void say_evidence(struct why *why)
{
	const struct explanation *explanation = &why->explanation;
	const char *noun = explanation->missed_vblanks == UNKNOWN ? "stalls" : "late frames";

	if (explanation->recent != UNKNOWN && explanation->recent > 1)
		SAY(why_add_evidence(why, "recently")->text, "%u of the last %u %s had this cause.",
		    (unsigned int)explanation->same_cause, (unsigned int)explanation->recent, noun);
	if (explanation->inferred)
		SAY(why_add_evidence(why, "inferred")->text, "%s", what_was_inferred(explanation));
	else
		SAY(why_add_evidence(why, "seen")->text, "all of the above.");
	if (explanation->incomplete)
		SAY(why_add_evidence(why, "incomplete")->text,
		    "events of that time were lost or not traced.");
}

/* From when the frame was committed or due, which is the time that the history keeps. */
static void aim_overlap(const struct explanation *explanation, struct overlap *overlap)
{
	uint64_t from_ns = MIN(explanation->commit_ns, explanation->due_ns);

	if (from_ns == UNKNOWN || from_ns < explanation->start_ns)
		from_ns = explanation->start_ns;
	overlap->when = (struct interval){ MIN(from_ns, explanation->end_ns), explanation->end_ns };
	for (size_t i = 0; i < explanation->path.count; i++) {
		overlap_add_cpu(overlap, explanation->steps[i].owner.cpu);
		overlap_add_thread(overlap, explanation->steps[i].owner.tid);
	}
}

int why_frame(const struct hub *hub, struct call *call, struct why *why)
{
	const struct collector *collector = hub->collectors;
	int result;

	while (!collector->ops->explain)
		collector++;
	result = collector->ops->explain(collector->self, call, &why->explanation);
	if (result != CALL_DONE)
		return result;
	say_evidence(why);
	aim_overlap(&why->explanation, &why->overlapped);
	return CALL_DONE;
}
