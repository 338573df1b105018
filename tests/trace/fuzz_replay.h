/* fuzz_replay.h: takes a capture through every model and view to a snapshot. */
#pragma once

#include <sys/mman.h>

#include <event2/event.h>
#include <jansson.h>

#include "common/file.h"
#include "core/json.h"
#include "parts.h"
#include "programs/replay/replay.h"
#include "views/snapshot.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void ignore_wake(void *owner, uint64_t delay_ns)
{
}

static void check_snapshot(const struct hub *hub)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };
	struct snapshot_view *view = hub_view(hub, "snapshot");
	json_auto_t *parsed = NULL;

	json_write(&out, snapshot_fields(view),
		   snapshot_take(view, (struct report_request){ .detail = true, .root = true }),
		   FIELD_DETAIL | FIELD_ROOT_ONLY);
	parsed = json_loadb(out.data, out.length, JSON_REJECT_DUPLICATES, NULL);
	if (!parsed)
		abort();
}

static void replay_whole(struct capture *capture)
{
	CLEANUP(config_free) struct config config = { 0 };
	struct hub hub = { { .loop = event_base_new(), .wake = ignore_wake }, .capture = "input" };

	parts_read_config(&config, NULL, false);
	parts_create(&hub, &config);
	if (replay_run(&(struct replay){ .hub = &hub, .capture = capture }) == 0)
		check_snapshot(&hub);
	parts_destroy(&hub);
	event_base_free(hub.environment.loop);
}

/* Of the bytes that were written to @fd; NULL if it cannot be opened. */
static struct capture *open_written(int fd)
{
	struct capture *capture = NULL;
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	capture_open(path, &capture);
	return capture;
}
