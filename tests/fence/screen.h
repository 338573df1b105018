/* screen.h: one CRTC of a DRM device, driven by atomic commits. */
#pragma once

#include <stdint.h>

struct screen {
	int fd;
	uint32_t connector, crtc, plane;
	uint32_t buffers[2];
	uint32_t buffer_property, fence_property;
	unsigned int flips;
};

/* Sets a small mode of @hz, so that an emulated CPU keeps up. */
struct screen screen_open(const char *driver, unsigned int hz);

/* Shows the other buffer after @fence, or at once for -1. */
void screen_commit(struct screen *screen, int fence, uint32_t flags);

/* Waits for the flip's event, and returns its vblank. */
uint32_t screen_await_flip(const struct screen *screen);
