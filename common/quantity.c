#include "common/quantity.h"

#include <math.h>
#include <string.h>
#include <strings.h>

const struct unit duration_units[] = {
	{ "ns", 1 },	 { "us", 1e3 }, { "ms", 1e6 },	{ "s", 1e9 }, { "min", 6e10 },
	{ "h", 3.6e12 }, { "µs", 1e3 }, { "sec", 1e9 }, { 0 },
};
const struct unit size_units[] = {
	{ "B", 1 },
	{ "K", 0x1p10 },
	{ "M", 0x1p20 },
	{ "G", 0x1p30 },
	{ "KiB", 0x1p10 },
	{ "MiB", 0x1p20 },
	{ "GiB", 0x1p30 },
	{ "KB", 0x1p10 },
	{ "MB", 0x1p20 },
	{ "GB", 0x1p30 },
	{ 0 },
};

bool quantity_parse(const char *text, const struct unit *units, double *value)
{
	char *unit;

	*value = strtod(text, &unit);
	/* strtod() also takes hex, "inf" and "nan". */
	if (unit == text || unit > text + strspn(text, " 0123456789.eE+-") || signbit(*value) ||
	    isinf(*value))
		return false;
	unit += strspn(unit, " \t");
	for (; units->name; units++) {
		if (strcasecmp(unit, units->name) == 0) {
			*value *= units->factor;
			return true;
		}
	}
	return *value == 0 && !unit[0];
}
