/* report_frames.c: frame times, and the applications that they belong to. */
#include <string.h>

#include "common/order.h"
#include "fence/report.h"

/* One that has shown fewer has only said something to the compositor. */
#define LISTED_FRAMES 3

struct frame_times frame_times_of(const struct fence_model *model,
				  const struct histogram *intervals, const struct histogram *moving)
{
	struct quantiles times = histogram_quantiles(moving, model->resolution_ns);

	return (struct frame_times){ histogram_quantiles(intervals, model->resolution_ns),
				     times.max_ns, ratio(NS_PER_S, times.p99_ns) };
}

static void list_threads(struct application_report *out, const struct application *application)
{
	size_t count = 0;

	for (; count < APPLICATION_THREADS && application->threads[count].tid; count++) {
		const struct application_thread *thread = &application->threads[count];

		out->thread_rows[count] =
			(struct application_thread_report){ thread->tid, thread->name,
							    thread->frames };
		memcpy(out->thread_rows[count].ns, thread->ns, sizeof(thread->ns));
	}
	out->threads = (struct field_list){ out->thread_rows, count };
}

static void describe(struct application_report *out, const struct fence_model *model,
		     const struct application *application, uint64_t now_ns)
{
	struct interval alive = { application->first_shown_ns, now_ns };
	const struct histogram *times = &application->frame_times;
	struct application_counts counts[WINDOW_COUNT];

	rolling_read(&application->counts, now_ns, counts);
	for (enum window window = 0; window < WINDOW_COUNT; window++)
		out->windows[window] = (struct application_window){
			counts[window], NS_PER_S * ratio(counts[window].frames,
							 window_overlap_ns(window, now_ns, alive))
		};
	out->process = application->name;
	out->pid = application->pid;
	out->total = (struct application_total){ { counts[WINDOW_TOTAL],
						   NS_PER_S * ratio(times->count, times->sum) },
						 frame_times_of(model, times, times) };
	list_threads(out, application);
}

struct ranked {
	const struct application *application;
	uint64_t recent, frames;
};

static int by_frames(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return order(b->recent, a->recent)	   ?:
		       order(b->frames, a->frames) ?:
						     order(a->application->pid, b->application->pid);
}

void fence_report_applications(struct fence_report *report, const struct fence_model *model,
			       uint64_t now_ns, size_t most)
{
	struct application_counts counts[WINDOW_COUNT];
	const struct application *application;
	struct ranked ranked[APPLICATION_LIMIT];
	size_t count = 0;

	TABLE_FOR_EACH(model->applications.table, application) {
		rolling_read(&application->counts, now_ns, counts);
		if (counts[WINDOW_TOTAL].frames >= LISTED_FRAMES)
			ranked[count++] = (struct ranked){ application, counts[WINDOW_60S].frames,
							   counts[WINDOW_TOTAL].frames };
	}
	qsort(ranked, count, sizeof(*ranked), by_frames);
	report->applications = (struct field_list){ report->application_rows, MIN(count, most) };
	for (size_t i = 0; i < report->applications.count; i++)
		describe(&report->application_rows[i], model, ranked[i].application, now_ns);
}
