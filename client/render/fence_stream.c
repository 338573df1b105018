/* fence_stream.c: the lines of `stream --fences`. */
#include <math.h>
#include <string.h>

#include "render/fence.h"
#include "render/format.h"
#include "render/output.h"
#include "reply.h"

/* A fence or wait shorter than a refresh at 60 Hz gets no line of its own. */
#define SHORT_NS 16.7e6
#define SUMMARY_NS 1e9
#define NUMBER_COLUMNS 8
#define RESULT_COLUMNS 16
#define CAUSE_INDENT 23

/* A stream has one reader and no state of its own to hand us. */
static struct {
	double from_ns, to_ns, wall_offset_ns, worst_ns;
	unsigned int on_time, unjudged, fences, waits;
	bool open, registered;
} folded;

static void print_time(double time_ns, double wall_offset_ns)
{
	printf("%-13s ", format_time(time_ns, wall_offset_ns).text);
}

static void print_part(bool *first, unsigned int count, const char *noun, const char *tail)
{
	if (!count)
		return;
	printf("%s%u %s%s%s", *first ? "" : "; ", count, noun, count == 1 ? "" : "s", tail);
	*first = false;
}

static void print_folded(void)
{
	bool first = true;

	if (!folded.open)
		return;
	fputs(style(STYLE_DIM), stdout);
	print_time(folded.to_ns, folded.wall_offset_ns);
	print_part(&first, folded.on_time, "frame", " on time");
	if (folded.on_time && folded.worst_ns > 0)
		printf(", worst %s", format_duration(folded.worst_ns).text);
	print_part(&first, folded.unjudged, "frame", "");
	print_part(&first, folded.fences, "other fence", "");
	print_part(&first, folded.waits, "wait", "");
	printf("%s\n", style(STYLE_PLAIN));
	folded = (__typeof__(folded)){ .registered = true };
}

static bool is(const json_t *span, const char *key, const char *word)
{
	return strcmp(reply_text(span, key, ""), word) == 0;
}

/* False if @span deserves a line. An array, and a worker's wait, only repeat another. */
static bool fold(const json_t *span, double wall_offset_ns)
{
	bool by_worker =
		strncmp(reply_text(span, "process", ""), "kworker/", strlen("kworker/")) == 0;
	double length_ns = reply_number(span, "duration_ns");

	if (json_is_true(reply_get(span, "trouble")))
		return false;
	if (is(span, "label", "on time")) {
		folded.on_time++;
		folded.worst_ns = fmax(folded.worst_ns, length_ns);
	} else if (is(span, "kind", "frame")) {
		folded.unjudged++;
	} else if (is(span, "kind", "fence") &&
		   (length_ns < SHORT_NS || reply_text(span, "cause", NULL))) {
		folded.fences++;
	} else if (is(span, "kind", "wait") && (length_ns < SHORT_NS || by_worker)) {
		folded.waits++;
	} else {
		return false;
	}
	if (!folded.registered)
		folded.registered = atexit(print_folded) == 0;
	folded.to_ns = reply_number(span, "end_ns");
	folded.from_ns = folded.open ? folded.from_ns : folded.to_ns;
	folded.wall_offset_ns = wall_offset_ns;
	folded.open = true;
	return true;
}

/* The id of a job or fence is its context, then 32 bits of seqno. Higher ones are no fences. */
static struct word fence_word(const json_t *span, const char *key)
{
	unsigned long long id = strtoull(reply_text(span, key, "0"), NULL, 10);
	struct word word = { "-" };

	if (id && id >> 32 < UINT32_MAX - 1)
		snprintf(word.text, sizeof(word.text), "%llu:%llu", id >> 32, id & UINT32_MAX);
	return word;
}

static struct word number_of(const json_t *span)
{
	struct word word;

	if (reply_number(span, "values.seqno") >= 0) {
		snprintf(word.text, sizeof(word.text), "%.0f:%.0f",
			 reply_number(span, "values.context"), reply_number(span, "values.seqno"));
		return word;
	}
	if (is(span, "kind", "frame") || is(span, "kind", "stall"))
		return format_id(reply_number(span, "values.vblank_seq"));
	return fence_word(span,
			  is(span, "kind", "job") || is(span, "kind", "fence") ? "id" : "cause");
}

static void describe_result(const json_t *span, char *out, size_t size)
{
	const char *cause = reply_text(span, "cause_label", NULL);
	const char *label = reply_text(span, "label", "signalled");
	bool other = cause && !is(span, "process", cause);

	if (is(span, "kind", "frame"))
		snprintf(out, size, "LATE +%.0f%s%s", reply_number(span, "values.missed_vblanks"),
			 cause ? " " : "", cause ?: "");
	else if (is(span, "kind", "stall"))
		snprintf(out, size, "STALL %s%s%s", label, other ? ": " : "", other ? cause : "");
	else if (is(span, "label", "stuck"))
		snprintf(out, size, "STUCK%s%s", cause ? " on " : "", cause ?: "");
	else if (reply_number(span, "values.error") > 0)
		snprintf(out, size, "error %.0f", reply_number(span, "values.error"));
	else if (is(span, "label", "done") && cause)
		snprintf(out, size, "after %s", cause);
	else
		snprintf(out, size, "%s", label);
}

static void print_times(const json_t *span)
{
	double whole_ns = reply_number(span, "duration_ns");
	double times[] = { whole_ns, NAN, NAN };

	if (is(span, "kind", "job")) {
		times[0] = reply_number(span, "values.dependency_ns");
		times[1] = reply_number(span, "values.queue_ns");
		times[2] = reply_number(span, "values.executing_ns");
	} else if (is(span, "kind", "frame")) {
		times[0] = reply_number(span, "values.fence_wait_ns");
	} else if (is(span, "kind", "fence")) {
		times[0] = NAN;
		times[2] = whole_ns;
	}
	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		printf(" %6s", times[i] == 0 ? "0" : format_duration(times[i]).text);
}

static void print_gap(const json_t *span)
{
	double lost = reply_number(span, "values.lost_events");

	if (is(span, "label", "lost"))
		printf("%s%s events lost", style(STYLE_WARNING),
		       isnan(lost) ? "some" : format_count(lost).text);
	else
		printf("%snot traced for %s", style(STYLE_WARNING),
		       format_duration(reply_number(span, "duration_ns")).text);
	printf("%s\n", style(STYLE_PLAIN));
}

static void print_row(const json_t *span)
{
	struct word number = number_of(span);
	int excess = (int)fmin(fmax((double)strlen(number.text) - NUMBER_COLUMNS, 0), 4);
	const char *cut;
	size_t width;
	char result[128];

	describe_result(span, result, sizeof(result));
	printf("%*s ", NUMBER_COLUMNS, number.text);
	print_cell(reply_text(span, "process", "-"), excess - 10);
	putchar(' ');
	print_cell(reply_text(span, "track", "-"), -8);
	print_times(span);
	printf(" %s", style(json_is_true(reply_get(span, "trouble")) ? STYLE_BAD : STYLE_PLAIN));
	make_printable(result);
	/* The cause is what a reader came for, so it takes a line of its own and is not cut. */
	cut = result[fit_columns(result, RESULT_COLUMNS, &width)] ? strchr(result, ' ') : NULL;
	if (cut)
		printf("%.*s\n%*s%s", (int)(cut - result), result, CAUSE_INDENT, "", cut + 1);
	else
		fputs(result, stdout);
	printf("%s\n", style(STYLE_PLAIN));
}

void fence_print_span(const json_t *span, double wall_offset_ns)
{
	/* `frames` and `export` show these. */
	if (is(span, "kind", "application_frame") || is(span, "kind", "activity"))
		return;
	if (folded.open && reply_number(span, "end_ns") - folded.from_ns >= SUMMARY_NS)
		print_folded();
	if (fold(span, wall_offset_ns))
		return;
	if (!is(span, "kind", "job") || json_is_true(reply_get(span, "trouble")))
		print_folded();
	print_time(reply_number(span, "end_ns"), wall_offset_ns);
	if (is(span, "kind", "fence_gap"))
		print_gap(span);
	else
		print_row(span);
}
