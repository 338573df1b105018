/* help.h: --help, from the table of verbs. */
#pragma once

#include "verb.h"

/* Of one verb or, for NULL, of them all. */
void help_print(const struct verb *verb);
