/* Why for a frame or a fence. The collector that has the graph finds the critical path. */
#include "views/why_parts.h"

static void say_evidence(struct why *why)
{
	const struct explanation *explanation = &why->explanation;
	struct evidence *basis = why_add_evidence(why, explanation->inferred ? "inferred" : "seen");
	bool commit = false, member = false;

	for (size_t i = 0; i < explanation->path.count; i++) {
		const struct step *step = &explanation->steps[i];

		commit |= step->inferred && !step->owner.fence[0];
		member |= step->inferred && step->owner.fence[0];
	}
	if (!explanation->inferred)
		SAY(basis->text, "all of the above.");
	else if (commit || member)
		SAY(basis->text, "%s%s%s.", commit ? "the commit, from a worker's wait" : "",
		    commit && member ? "; " : "", member ? "which merged fence came last" : "");
	else
		SAY(basis->text, "from the timing of flips and signals.");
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
