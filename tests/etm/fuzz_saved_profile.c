/* Any bytes as a saved profile, which is then written in every format. */
#include "profile/compiler_formats.h"
#include "profile/profile_json.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const formats[] = { "autofdo",     "autofdo-offsets",
					       "pprof",	      "llvm",
					       "llvm-ranges", "bolt",
					       "folded",      "json" };
	static const struct store_limits limits = { 4, 64, 8, 8, 16384 };
	CLEANUP(store_cleanup) struct profile_store *store = store_new(&limits);
	CLEANUP(cleanup_fclose) FILE *file = fmemopen((void *)data, size, "r");
	CLEANUP(buffer_free) struct buffer out = { 0 };
	const struct store_binary *binary;

	if (file)
		profile_json_read(&(struct profile_json_reader){ store }, file, SIZE_MAX);
	TABLE_FOR_EACH(store->binaries, binary)
		for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
			profile_format_find(formats[i])->write(&out, store, binary);
	return 0;
}
