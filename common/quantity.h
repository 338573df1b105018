/* quantity.h: numbers with units, as people write them in settings and options. */
#pragma once

#include "common/util.h"

/* A list of units ends with one that has no name. */
struct unit {
	const char *name;
	double factor;
};

/* To nanoseconds and to bytes. The units that messages use come first, smallest first. */
extern const struct unit duration_units[], size_units[];

/* Never negative. A bare number other than 0 is refused where a unit is due: it could mean any. */
bool quantity_parse(const char *text, const struct unit *units, double *value);
