/* fields.c: the names, help and metrics of the fence report. */
#include "fence/report.h"

#define COUNT(parent, member, ...) FIELD_AS(#member, parent, counts.member, NUMBER, __VA_ARGS__)
#define TOTAL(member, ...) COUNT(struct totals_report, member, __VA_ARGS__)

static const struct field totals[] = {
	TOTAL(events, "Events that the model took.", .metric = "events_total"),
	TOTAL(signaled, "Signal events.", .metric = "signaled_total"),
	TOTAL(errors, "Fences that signalled with an error.", .metric = "errors_total"),
	TOTAL(dependencies, "Edges: jobs' dependencies, and members of arrays and chains."),
	TOTAL(submissions, "Command submissions, where the kernel marks their start."),
	TOTAL(frames, "Frames shown, on all CRTCs."),
	TOTAL(late_frames, "Frames shown after the vblank at which they were due."),
	TOTAL(seen_late_frames,
	      "Those for which a fence, a thread or the display is seen to be to blame.",
	      .metric = "seen_late_frames_total"),
	TOTAL(stalls,
	      "Stalls that made no frame late: of an application while the screen moved on, or "
	      "with no fixed period.",
	      .metric = "stalls_total"),
	TOTAL(freezes,
	      "Late frames and stalls of 250 ms or more, with someone seen to be to blame.",
	      .metric = "freezes_total"),
	TOTAL(missed_vblanks, "The vblanks by which frames were late."),
	FIELD(struct totals_report, late_share, REAL, "Late frames over the frames judged."),
	FIELD(struct totals_report, stuck, NUMBER,
	      "Jobs, and fences that someone waits for, now pending past the limit.",
	      .metric = "stuck"),
	FIELD(struct totals_report, stuck_flips, NUMBER,
	      "CRTCs whose commit has now gone unflipped past the limit.", .metric = "stuck_flips"),
	TOTAL(stuck_episodes, "How often a job, fence or flip became stuck.",
	      .metric = "stuck_episodes_total"),
	TOTAL(cpu_waits, "Threads' waits for a fence that ended: sleeps, polls and syncobj waits.",
	      .metric = "cpu_waits_total"),
	TOTAL(cpu_wait_ns, "Their time.", .metric = "cpu_wait_seconds_total"),
	TOTAL(max_cpu_wait_ns, "The longest of them."),
	TOTAL(lost_events, "Events that the kernel counted as lost; see gaps for uncounted ones.",
	      .metric = "lost_events_total"),
	TOTAL(gaps, "Losses, counted or not, and pauses that have ended.", .metric = "gaps_total"),
	TOTAL(unpaired, "Ends of jobs, waits or flips whose start was not seen.",
	      .metric = "unpaired_total"),
	FIELD(struct totals_report, coverage, REAL,
	      "The share of the time that fences, jobs and waits were traced; the budget sheds no "
	      "frames."),
	FIELD(struct totals_report, shed_share, REAL,
	      "The share that the CPU budget took from that."),
	FIELD(struct totals_report, complete, BOOL, "Nothing was lost or left untraced."),
};
static const struct field_table totals_fields =
	FIELD_TABLE("FenceTotals", struct totals_report, totals);

#define JOB_COUNTS(parent, prefix)                                                               \
	FIELD_AS("queued", parent, prefix queued, NUMBER, "Jobs submitted.",                     \
		 .metric = "queued_total"),                                                      \
		FIELD_AS("run", parent, prefix run, NUMBER, "Jobs handed to the hardware.",      \
			 .metric = "run_total"),                                                 \
		FIELD_AS("done", parent, prefix done, NUMBER,                                    \
			 "Jobs that ended, less those known to be killed, failed or timed out.", \
			 .metric = "done_total"),                                                \
		FIELD_AS("killed", parent, prefix killed, NUMBER,                                \
			 "Jobs that ended without running.", .metric = "killed_total"),          \
		FIELD_AS("failed", parent, prefix failed, NUMBER,                                \
			 "Jobs that ended with an error.", .metric = "failed_total"),            \
		FIELD_AS("timed_out", parent, prefix timed_out, NUMBER,                          \
			 "Jobs that ran into the scheduler's timeout.",                          \
			 .metric = "timed_out_total"),                                           \
		FIELD_AS("dependency_ns", parent, prefix dependency_ns, NUMBER,                  \
			 "Time that ended jobs waited on dependencies.",                         \
			 .metric = "dependency_seconds_total"),                                  \
		FIELD_AS("queue_ns", parent, prefix queue_ns, NUMBER,                            \
			 "Time that they then waited for the ring.",                             \
			 .metric = "queue_seconds_total"),                                       \
		FIELD_AS("executing_ns", parent, prefix executing_ns, NUMBER,                    \
			 "Time that they were first on the ring: an estimate of GPU time.",      \
			 .metric = "executing_seconds_total")

static const struct field ring_window[] = { JOB_COUNTS(struct ring_counts, ) };
static const struct field_table ring_window_fields =
	FIELD_TABLE("FenceRingWindow", struct ring_counts, ring_window);

static const struct field ring_total[] = {
	JOB_COUNTS(struct ring_total, counts.),
	FIELD(struct ring_total, queue_to_run, OBJECT, "From submission to the hardware.",
	      .table = &quantiles_fields),
	FIELD(struct ring_total, run_to_done, OBJECT,
	      "From there to done, with the jobs ahead on the ring.", .table = &quantiles_fields),
	FIELD(struct ring_total, executing, OBJECT, "The same without the jobs ahead.",
	      .table = &quantiles_fields),
	FIELD_AS("queue_to_run_ns", struct ring_total, queue_to_run_histogram, HISTOGRAM,
		 "From submission to the hardware.", .metric = "queue_to_run_seconds"),
	FIELD_AS("run_to_done_ns", struct ring_total, run_to_done_histogram, HISTOGRAM,
		 "From the hand-over to the hardware to done.", .metric = "run_to_done_seconds"),
};
static const struct field_table ring_total_fields =
	FIELD_TABLE("FenceRingTotal", struct ring_total, ring_total);

static const struct field ring[] = {
	FIELD(struct ring_report, ring, STRING, "Its name; (other) sums those past the 63rd.",
	      .flags = FIELD_LABEL),
	FIELD(struct ring_report, device, STRING, "Its GPU, if the events tell.",
	      .flags = FIELD_LABEL),
	FIELD(struct ring_report, total, OBJECT, "Since start.", .table = &ring_total_fields,
	      .metric = ""),
	FIELD_AS("last_1s", struct ring_report, windows[WINDOW_1S], OBJECT,
		 "The last whole second.", .table = &ring_window_fields),
	FIELD_AS("last_10s", struct ring_report, windows[WINDOW_10S], OBJECT,
		 "The last 10 whole seconds.", .table = &ring_window_fields),
	FIELD_AS("last_60s", struct ring_report, windows[WINDOW_60S], OBJECT,
		 "The last 60 whole seconds.", .table = &ring_window_fields),
};
static const struct field_table ring_fields = FIELD_TABLE("FenceRing", struct ring_report, ring);

#define CRTC_COUNTS(parent, prefix)                                                          \
	FIELD_AS("vblanks", parent, prefix counts.vblanks, NUMBER,                           \
		 "Vblank events; an unused CRTC has none.", .metric = "vblanks_total"),      \
		FIELD_AS("commits", parent, prefix counts.commits, NUMBER,                   \
			 "Atomic commits, modesets too, but no tests.",                      \
			 .metric = "commits_total"),                                         \
		FIELD_AS("frames", parent, prefix counts.frames, NUMBER, "Frames shown.",    \
			 .metric = "frames_total"),                                          \
		FIELD_AS("judged", parent, prefix counts.judged, NUMBER,                     \
			 "Those shown at a known, fixed refresh rate."),                     \
		FIELD_AS("late_frames", parent, prefix counts.late_frames, NUMBER,           \
			 "Frames shown after their vblank.", .metric = "late_frames_total"), \
		FIELD_AS("missed_vblanks", parent, prefix counts.missed_vblanks, NUMBER,     \
			 "The vblanks by which they were late.",                             \
			 .metric = "missed_vblanks_total"),                                  \
		FIELD_AS("frames_per_second", parent, prefix frames_per_second, REAL,        \
			 "Over the window; for the total, from the first frame to the last.")

#define FRAME_TIMES(parent, help)                                                                  \
	FIELD_AS("interval", parent, times.interval, OBJECT, help, .table = &quantiles_fields),    \
		FIELD_AS("longest_gap_ns", parent, times.longest_gap_ns, NUMBER,                   \
			 "The longest interval that was no pause."),                               \
		FIELD_AS("low_frames_per_second", parent, times.low_frames_per_second, REAL,       \
			 "The 1% low: the rate at the 99th percentile of the intervals that were " \
			 "no pauses.")

#define RECENT_WINDOWS(parent, row_table)                                                 \
	FIELD_AS("last_1s", parent, windows[WINDOW_1S], OBJECT, "The last whole second.", \
		 .table = (row_table)),                                                   \
		FIELD_AS("last_10s", parent, windows[WINDOW_10S], OBJECT,                 \
			 "The last 10 whole seconds.", .table = (row_table)),             \
		FIELD_AS("last_60s", parent, windows[WINDOW_60S], OBJECT,                 \
			 "The last 60 whole seconds.", .table = (row_table))

static const struct field crtc_window[] = { CRTC_COUNTS(struct crtc_window, ) };
static const struct field_table crtc_window_fields =
	FIELD_TABLE("FenceCrtcWindow", struct crtc_window, crtc_window);

static const struct field crtc_total[] = {
	CRTC_COUNTS(struct crtc_total, window.),
	FRAME_TIMES(struct crtc_total, "From one frame shown to the next, pauses too."),
};
static const struct field_table crtc_total_fields =
	FIELD_TABLE("FenceCrtcTotal", struct crtc_total, crtc_total);

static const struct field crtc[] = {
	FIELD(struct crtc_report, crtc, NUMBER, "Its index on its device.", .flags = FIELD_LABEL),
	FIELD(struct crtc_report, device, STRING, "Null without BPF, when two cards may collide.",
	      .flags = FIELD_LABEL),
	FIELD(struct crtc_report, period_ns, NUMBER, "The refresh period, if it is fixed."),
	FIELD(struct crtc_report, variable_refresh, BOOL, "Variable refresh or tearing flips."),
	FIELD(struct crtc_report, commit_to_screen, OBJECT, "From commit to vblank, since start.",
	      .table = &quantiles_fields),
	FIELD_AS("commit_to_screen_ns", struct crtc_report, commit_to_screen_histogram, HISTOGRAM,
		 "From a commit to the vblank that showed it.",
		 .metric = "commit_to_screen_seconds"),
	FIELD(struct crtc_report, connector, STRING, "The connector that it drives, such as DP-1."),
	FIELD(struct crtc_report, width, NUMBER, "Of its mode, in pixels."),
	FIELD(struct crtc_report, height, NUMBER, "The same."),
	FIELD(struct crtc_report, total, OBJECT, "Since start.", .table = &crtc_total_fields,
	      .metric = ""),
	RECENT_WINDOWS(struct crtc_report, &crtc_window_fields),
};
static const struct field_table crtc_fields = FIELD_TABLE("FenceCrtc", struct crtc_report, crtc);

#define APPLICATION_COUNTS(parent, prefix)                                                         \
	FIELD_AS("frames", parent, prefix counts.frames, NUMBER,                                   \
		 "Frames of a screen before whose commit it had woken the compositor."),           \
		FIELD_AS("inferred_frames", parent, prefix counts.inferred_frames, NUMBER,         \
			 "Those told only by its own work, as the compositor was awake already."), \
		FIELD_AS("stalls", parent, prefix counts.stalls, NUMBER,                           \
			 "Breaks in its rate that were its own, whether or not the screen moved "  \
			 "on."),                                                                   \
		FIELD_AS(                                                                          \
			"seen_stalls", parent, prefix counts.seen_stalls, NUMBER,                  \
			"Those in which it was busy or kept from running; in the rest it slept."), \
		FIELD_AS("stalled_ns", parent, prefix counts.stalled_ns, NUMBER,                   \
			 "The time that its stalls lost."),                                        \
		FIELD_AS("frames_per_second", parent, prefix frames_per_second, REAL,              \
			 "Over the window; for the total, without its pauses.")

static const struct field application_window[] = { APPLICATION_COUNTS(
	struct application_window, ) };
static const struct field_table application_window_fields =
	FIELD_TABLE("FenceApplicationWindow", struct application_window, application_window);

static const struct field application_total[] = {
	APPLICATION_COUNTS(struct application_total, window.),
	FRAME_TIMES(struct application_total,
		    "From one of its frames to the next, without its pauses."),
};
static const struct field_table application_total_fields =
	FIELD_TABLE("FenceApplicationTotal", struct application_total, application_total);

#define TIME(key, activity, help) \
	FIELD_AS(key, struct application_thread_report, ns[ACTIVITY_##activity], NUMBER, help)

static const struct field application_thread[] = {
	FIELD(struct application_thread_report, tid, NUMBER, "Its id."),
	FIELD(struct application_thread_report, name, STRING, "Its name."),
	FIELD(struct application_thread_report, frames, NUMBER, "The frames that it handed over."),
	TIME("running_ns", RUNNING, "Its time on a CPU while its process was drawing."),
	TIME("waiting_ns", WAITING, "Waiting for one."),
	TIME("throttled_ns", THROTTLED, "Held by its cgroup's limit."),
	TIME("blocked_ns", BLOCKED, "In an uninterruptible sleep."),
	TIME("stopped_ns", STOPPED, "Stopped."),
};
static const struct field_table application_thread_fields =
	FIELD_TABLE("FenceApplicationThread", struct application_thread_report, application_thread);

static const struct field application[] = {
	FIELD(struct application_report, process, STRING, "Its name.", .flags = FIELD_LABEL),
	FIELD(struct application_report, pid, NUMBER, "Its id."),
	FIELD(struct application_report, total, OBJECT, "Since it was first seen.",
	      .table = &application_total_fields),
	RECENT_WINDOWS(struct application_report, &application_window_fields),
	FIELD(struct application_report, threads, LIST, "Up to 4 that have woken the compositor.",
	      .table = &application_thread_fields),
};
static const struct field_table application_fields =
	FIELD_TABLE("FenceApplication", struct application_report, application);

static const struct field timeline[] = {
	FIELD(struct timeline_report, timeline, STRING, "Its name.", .flags = FIELD_LABEL),
	FIELD(struct timeline_report, driver, STRING, "Its driver.", .flags = FIELD_LABEL),
	FIELD(struct timeline_report, signaled, NUMBER, "Fences signalled since start."),
	FIELD(struct timeline_report, mean_pending_ns, NUMBER,
	      "From a fence's making, or its emit event, to its signal."),
	FIELD(struct timeline_report, max_pending_ns, NUMBER, "The longest such time."),
};
static const struct field_table timeline_fields =
	FIELD_TABLE("FenceTimeline", struct timeline_report, timeline);

#define SUM(member, help) FIELD_AS(#member, struct process_report, sums.member, NUMBER, help)

static const struct field process[] = {
	FIELD(struct process_report, process, STRING, "Its name.", .flags = FIELD_LABEL),
	FIELD(struct process_report, pid, NUMBER,
	      "Its id, or its thread's if the trace has no other."),
	SUM(jobs, "Its jobs that ended since start."),
	SUM(dependency_ns, "Time that they waited on dependencies."),
	SUM(queue_ns, "Time that they waited for their ring."),
	SUM(executing_ns, "Time that they were first on their ring."),
	SUM(waits, "Its waits for a fence."),
	SUM(wait_ns, "Their time."),
};
static const struct field_table process_fields =
	FIELD_TABLE("FenceProcess", struct process_report, process);

static const struct field owner[] = { OWNER_FIELDS(struct owner, ) };
static const struct field_table owner_fields = FIELD_TABLE("FenceParty", struct owner, owner);

static const struct field waiter[] = {
	THREAD_FIELDS(struct waiter_report, owner.),
	FIELD(struct waiter_report, how, STRING, "wait, poll, syncobj or commit."),
	FIELD(struct waiter_report, waited_ns, NUMBER, "How long so far."),
};
static const struct field_table waiter_fields =
	FIELD_TABLE("FenceWaiter", struct waiter_report, waiter);

static const struct field stuck[] = {
	FIELD(struct stuck_report, kind, STRING, "job, fence or flip."),
	OWNER_FIELDS(struct stuck_report, owner.),
	FIELD(struct stuck_report, crtc, NUMBER, "The CRTC of a flip."),
	FIELD(struct stuck_report, pending_ns, NUMBER, "Since it was queued or first waited for."),
	FIELD(struct stuck_report, root, OBJECT, "The fence that blocks it and waits for no other.",
	      .table = &owner_fields),
	FIELD(struct stuck_report, cycle, BOOL, "The root lies on a cycle of dependencies."),
	FIELD(struct stuck_report, in_doubt, BOOL, "A gap since may have hidden its end."),
	FIELD(struct stuck_report, waiters, LIST, "Who waits for it.", .table = &waiter_fields),
};
static const struct field_table stuck_fields =
	FIELD_TABLE("FenceStuck", struct stuck_report, stuck);

static const struct field late[] = {
	FRAME_FIELDS(struct late_report, STRING),
	FIELD(struct late_report, kind, STRING, LATENESS_HELP),
	FIELD(struct late_report, cause, POINTER, "Who is to blame.", .table = &cause_fields),
	FIELD_AS("why", struct late_report, whole, POINTER, "The verdict and the critical path.",
		 .table = &explanation_fields, .flags = FIELD_DETAIL),
};
static const struct field_table late_fields =
	FIELD_TABLE("FenceLateFrame", struct late_report, late);

static const struct field report[] = {
	FIELD_STATUS(struct fence_report, status),
	FIELD_WINDOWS(struct fence_report, windows, &totals_fields),
	FIELD(struct fence_report, rings, LIST, "Job rings.", .table = &ring_fields,
	      .metric = "ring"),
	FIELD(struct fence_report, crtcs, LIST, "Displays.", .table = &crtc_fields,
	      .metric = "crtc"),
	FIELD(struct fence_report, timelines, LIST, "The 8 busiest timelines; all with detail.",
	      .table = &timeline_fields),
	FIELD(struct fence_report, processes, LIST,
	      "The 8 busiest processes, or with detail 63; then (other), with the sums of the "
	      "rest.",
	      .table = &process_fields),
	FIELD(struct fence_report, late_frames, LIST, "The last 32 late frames; 64 with detail.",
	      .table = &late_fields),
	FIELD(struct fence_report, worst_frames, LIST, "The 4 frames that missed most vblanks.",
	      .table = &late_fields),
	FIELD(struct fence_report, applications, LIST,
	      "The 8 clients of a compositor that draw most; up to 32 with detail.",
	      .table = &application_fields),
	FIELD(struct fence_report, stalls, LIST,
	      "The last 16 stalls that made no frame late; 32 with detail.", .table = &late_fields),
	FIELD(struct fence_report, freeze_ns, NUMBER,
	      "The longest freeze that ended in the last 10 s or still goes on; 0 for none.",
	      .metric = "freeze_seconds"),
	FIELD(struct fence_report, stuck, LIST, "The first 16 of what is stuck now.",
	      .table = &stuck_fields),
	FIELD(struct fence_report, stuck_after_ns, NUMBER, "The limit for stuck."),
	FIELD(struct fence_report, hung, NUMBER, "Stuck fences and jobs, less long_jobs.",
	      .metric = "hung"),
	FIELD(struct fence_report, hung_cause, STRING, "Why that is null."),
	FIELD(struct fence_report, long_jobs, NUMBER,
	      "Those that are stuck only by a running job whose timeout is unknown.",
	      .metric = "long_jobs"),
	FIELD(struct fence_report, in_doubt, NUMBER,
	      "Fences, jobs and flips that may be stuck: a gap may have hidden their end, they "
	      "are older than the daemon, or in the last minute a table had no room.",
	      .metric = "in_doubt"),
	FIELD(struct fence_report, watched, NUMBER, "Jobs and waited-for fences now pending.",
	      .metric = "pending"),
	FIELD(struct fence_report, unjudged, NUMBER,
	      "How many could not be followed, as a loss may have hidden their end or a table was "
	      "full.",
	      .metric = "unjudged_total"),
	FIELD(struct fence_report, dropped_edges, NUMBER,
	      "Pending dependencies past a fence's 8th."),
	FIELD(struct fence_report, evicted_fences, NUMBER, "Fences forgotten to make room."),
};
const struct field_table fence_report_fields = FIELD_TABLE("Fence", struct fence_report, report);
