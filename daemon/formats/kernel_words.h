/* kernel_words.h: what the kernel prints for a number, for captures that have no format files. */
#pragma once

#include "formats/named_event.h"

/* Of @named's @field, which holds @number. As in the kernel, one with no word is given in hex. */
void kernel_word(const struct named_event *named, const char *field, uint64_t number,
		 char word[EVENT_TEXT_BYTES]);
