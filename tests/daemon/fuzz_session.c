/* A client's bytes, in either protocol, against a replay that has ended. */
#include <event2/event.h>

#include "ipc/varlink.h"
#include "parts.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void ignore_wake(void *owner, uint64_t delay_ns)
{
}

static struct hub hub = { .environment.wake = ignore_wake, .ended = true };
static struct config config;

/* LeakSanitizer does not look for pointers in the pages that the parts reserve. */
static void destroy_parts(void)
{
	parts_destroy(&hub);
}

static struct hub *the_hub(void)
{
	if (!hub.view_count) {
		hub.environment.loop = event_base_new();
		parts_read_config(&config, NULL, false);
		parts_create(&hub, &config);
		atexit(destroy_parts);
	}
	return &hub;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };
	struct session session = { .hub = the_hub(), .root = size % 2 };

	while (size && !session.closing) {
		size_t length = MIN(size, REQUEST_LIMIT_BYTES);
		size_t used =
			session_serve(&session, (const char *)data, length, length == size, &out);

		/* A whole buffer, or the end of the input, must never be left waiting. */
		if (!used || used > length)
			abort();
		while (session_is_busy(&session) && varlink_continue(&session, &out))
			buffer_reset(&out);
		session_end_call(&session);
		data += used;
		size -= used;
	}
	return 0;
}
