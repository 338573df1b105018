/* naming.h: gives profiles the link addresses and names of binaries that are at hand now. */
#pragma once

#include "etm/decoder_link.h"
#include "profile/store.h"

/* For saved profiles and branch stacks, once all are read. It may replace *@store. */
void naming_complete(struct profile_store **store, const struct decoder_options *options);
