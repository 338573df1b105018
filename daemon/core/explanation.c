#include "core/explanation.h"

static const struct field step[] = {
	FIELD(struct step, state, STRING,
	      "Of a job: blocked, queued or running. Of a fence: pending or merged. "
	      "Of a thread: wait, poll, syncobj or commit on a fence; or busy, running, waiting, "
	      "throttled, blocked, stopped or asleep. Of a commit that is ready: flip."),
	OWNER_FIELDS(struct step, owner.),
	FIELD(struct step, start_ns, NUMBER, "Its start."),
	FIELD(struct step, end_ns, NUMBER, "Its end, or now."),
	FIELD(struct step, jobs, NUMBER, "How many jobs in a row it stands for."),
	FIELD(struct step, submitted_ns, NUMBER,
	      "When their submission began, if the kernel tells."),
	FIELD(struct step, reason, TEXT, "Why what follows needed it."),
	FIELD(struct step, note, TEXT, "What the job was for, or how it ended."),
	FIELD(struct step, holds_ring, BOOL, "Nothing depends on it, but it was in the way."),
	FIELD(struct step, inferred, BOOL, "Its place in the chain was deduced, not seen."),
	FIELD(struct step, cause, BOOL, "This is the step to blame."),
};
static const struct field_table step_fields = FIELD_TABLE("FenceStep", struct step, step);

static const struct field explanation[] = {
	FIELD(struct explanation, verdict, TEXT, "What happened, in a sentence."),
	FIELD(struct explanation, because, TEXT, "Its cause, in another."),
	FIELD(struct explanation, kind, STRING,
	      "Of a frame: on_time, unknown, or why it was late. " LATENESS_HELP
	      " Of a fence: pending, stuck, signalled, done, killed, failed, timed out or "
	      "unknown. Of a VM: stall."),
	FIELD(struct explanation, cause, OBJECT, "Who is to blame.", .table = &cause_fields),
	FIELD(struct explanation, fence, TEXT, "The fence that was asked about."),
	FRAME_FIELDS(struct explanation, TEXT),
	FIELD(struct explanation, in_progress, BOOL, "It is a hang that has not ended."),
	FIELD(struct explanation, recent, NUMBER,
	      "The late frames, or stalls, of the minute up to it that are kept."),
	FIELD(struct explanation, same_cause, NUMBER, "Those of them with its cause, itself too."),
	FIELD(struct explanation, period_ns, NUMBER, "The refresh period."),
	FIELD(struct explanation, commit_ns, NUMBER, "When the frame was committed."),
	FIELD(struct explanation, due_ns, NUMBER, "The vblank at which it was due."),
	FIELD(struct explanation, start_ns, NUMBER, "The start of the time that is explained."),
	FIELD(struct explanation, end_ns, NUMBER, "Its end."),
	FIELD(struct explanation, path, LIST, "The critical path, from its root on.",
	      .table = &step_fields),
};
const struct field_table explanation_fields =
	FIELD_TABLE("FenceExplanation", struct explanation, explanation);
