/* surface.h: a small Wayland window, and when each of its frames reached the screen. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The compositor's presentation feedback. A frame that was never shown has a shown_ns of 0. */
struct feedback {
	bool given;
	uint64_t shown_ns;
	uint32_t refresh_ns;
};

struct surface;

/* With @by_gpu its buffers are dma-bufs, and else shared memory. */
struct surface *surface_open(bool by_gpu);
pid_t surface_compositor(const struct surface *surface);

/* Draws and commits. @feedback is filled in by a later wait. */
void surface_draw(struct surface *surface, struct feedback *feedback);
/* The same, with a fence on the dma-buf that signals at @done_ns. It returns then. */
void surface_draw_late(struct surface *surface, struct feedback *feedback, uint64_t done_ns);

/* Each handles the compositor's events meanwhile. */
void surface_await_turn(struct surface *surface);
void surface_await_feedback(struct surface *surface, const struct feedback *feedback);
void surface_await_time(struct surface *surface, uint64_t time_ns);
