/* Text or a Perfetto trace, plain, packed or in an archive. */
#include "fuzz_replay.h"

/* These have targets of their own, which keep libtraceevent and the decoder out. */
static bool is_for_another_target(const struct capture *capture)
{
	size_t length;
	const char *head = capture_head(capture, &length);

	return replay_trace_dat.matches(head, length) || replay_perf_data.matches(head, length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(cleanup_close) int fd = memfd_create("capture", MFD_CLOEXEC);
	struct capture *capture;

	if (file_write_all(fd, data, size) < 0)
		abort();
	capture = open_written(fd);
	if (capture && !is_for_another_target(capture))
		replay_whole(capture);
	capture_free(capture);
	return 0;
}
