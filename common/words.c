#include "common/words.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "common/util.h"

static PRINTF(1, 2) struct word word_of(const char *format, ...)
{
	struct word word;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(word.text, sizeof(word.text), format, arguments);
	va_end(arguments);
	return word;
}

static struct word three_digits(double value, const char *unit)
{
	double size = fabs(value);

	return word_of("%.*f%s", size < 9.995 ? 2 : size < 99.95, value, unit);
}

static struct word scaled(double value, double base, const char *const *units)
{
	if (fabs(value) < 999.5)
		return word_of("%.0f%s", value, *units);
	for (; fabs(value) >= 999.5 && units[1]; units++)
		value /= base;
	return three_digits(value, *units);
}

struct word format_duration(double ns)
{
	double seconds = round(ns / 1e9);

	if (isnan(ns) || ns == 0)
		return word_of(isnan(ns) ? "-" : "0");
	if (seconds >= 3600)
		return word_of("%.0fh%02.0fm", floor(seconds / 3600),
			       floor(fmod(seconds, 3600) / 60));
	if (seconds >= 120)
		return word_of("%.0fm%02.0fs", floor(seconds / 60), fmod(seconds, 60));
	return scaled(ns, 1000, (const char *const[]){ "ns", "us", "ms", "s", NULL });
}

struct word format_count(double count)
{
	long whole;

	if (isnan(count))
		return word_of("-");
	if (fabs(count) >= 1e7)
		return scaled(count, 1000,
			      (const char *const[]){ "", "k", "M", "G", "T", "P", NULL });
	whole = lround(fabs(count));
	if (whole >= 1000000)
		return word_of("%s%ld,%03ld,%03ld", count < 0 ? "-" : "", whole / 1000000,
			       whole / 1000 % 1000, whole % 1000);
	if (whole >= 1000)
		return word_of("%s%ld,%03ld", count < 0 ? "-" : "", whole / 1000, whole % 1000);
	return word_of("%.0f", count);
}

struct word format_rate(double per_second)
{
	return per_second > 0 && per_second < 99.95 ? three_digits(per_second, "") :
						      format_count(per_second);
}

struct word format_share(double share)
{
	if (isnan(share) || share == 0)
		return word_of(isnan(share) ? "-" : "0%%");
	if (share > 0 && share < 0.00005)
		return word_of("<0.01%%");
	return three_digits(share * 100, "%");
}

struct word format_bytes(double bytes)
{
	if (isnan(bytes))
		return word_of("-");
	return scaled(bytes, 1024, (const char *const[]){ "B", "KiB", "MiB", "GiB", "TiB", NULL });
}

struct word format_id(double number)
{
	return isnan(number) ? word_of("-") : word_of("%.0f", number);
}

struct word format_time(double time_ns, double wall_offset_ns)
{
	double wall_ms = floor((time_ns + wall_offset_ns) / 1e6);
	struct tm local;
	time_t seconds;

	if (isnan(wall_ms))
		return isnan(time_ns) ? word_of("-") : word_of("%.6f", time_ns / 1e9);
	seconds = (time_t)(wall_ms / 1000);
	if (!localtime_r(&seconds, &local))
		return word_of("-");
	return word_of("%02d:%02d:%02d.%03.0f", local.tm_hour, local.tm_min, local.tm_sec,
		       fmod(wall_ms, 1000));
}
