/* Any bytes as what the decoder answers to a job, and then its findings into the model. */
#include "common/file.h"
/* NOLINTNEXTLINE(bugprone-suspicious-include): it starts no decoder if it has a channel. */
#include "etm/decoder_link.c"
#include "etm/model.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int find_no_code(void *owner, struct image *image, struct code *code)
{
	return -1;
}

static void run_job(struct address_spaces *spaces, int socket)
{
	static const struct decoder_options options = { .deadline_ns = 10 * NS_PER_MS,
							.finder.open = find_no_code };
	static const struct store_limits limits = { 4, 64, 8, 8, 16384 };
	struct decoder_link *link = decoder_link_new(&options, -1, spaces);
	struct decoder_job job = { .job.size = 4096, .when.to_ns = NEVER };
	struct etm_window window = { .result = RESULT_DECODED };

	channel_init(&link->channel, socket);
	if (decoder_link_run(link, &job, &window.findings) == 0) {
		struct etm_model *model = etm_model_new(&limits);

		etm_model_add_window(model, &window, 0);
		etm_model_free(model);
	}
	decoder_link_free(link);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct address_spaces *spaces = address_spaces_new();
	int pair[2];

	address_spaces_map(spaces,
			   &(struct code_mapping){ .pid = 1, .length = 4096, .path = "/one" }, 0);
	address_spaces_map(spaces,
			   &(struct code_mapping){ .pid = 2, .length = 4096, .path = "/two" }, 0);
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair) < 0 ||
	    file_write_all(pair[1], data, size) < 0)
		abort();
	shutdown(pair[1], SHUT_WR);
	run_job(spaces, pair[0]);
	close(pair[1]);
	address_spaces_free(spaces);
	return 0;
}
