/* tracking.h: follows a perf.data's records of mappings, names and forks. */
#pragma once

#include "formats/perf_file.h"
#include "profile/address_spaces.h"

/* Takes every record, in time order. True if an address may now mean something else. */
bool tracking_add(struct address_spaces *spaces, const struct perf_file *file,
		  const struct perf_record *record);
