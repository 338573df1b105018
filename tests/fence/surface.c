#include "surface.h"

#include <drm_fourcc.h>
#include <err.h>
#include <poll.h>
#include <protocols.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "gpu_buffer.h"
#include "workload.h"

/* Small, as the compositor draws it in software, on an emulated CPU. */
#define SIDE 32
#define COATS 16
#define PITCH (SIDE * 4)
#define BYTES (SIDE * PITCH)
#define BUFFERS 4

struct buffer {
	struct wl_buffer *shared;
	uint32_t *pixels;
	struct gpu_buffer gpu;
};

struct surface {
	struct wl_display *display;
	struct wl_compositor *compositor;
	struct wl_shm *shm;
	struct zwp_linux_dmabuf_v1 *dma_bufs;
	struct xdg_wm_base *shell;
	struct wp_presentation *presentation;
	struct wl_surface *window;
	struct buffer buffers[BUFFERS];
	unsigned int frames;
	bool may_draw;
};

static void on_global(void *owner, struct wl_registry *registry, uint32_t name, const char *kind,
		      uint32_t version)
{
	struct surface *surface = owner;

	if (!strcmp(kind, wl_compositor_interface.name))
		surface->compositor = wl_registry_bind(registry, name, &wl_compositor_interface, 1);
	else if (!strcmp(kind, wl_shm_interface.name))
		surface->shm = wl_registry_bind(registry, name, &wl_shm_interface, 1);
	else if (!strcmp(kind, zwp_linux_dmabuf_v1_interface.name))
		surface->dma_bufs =
			wl_registry_bind(registry, name, &zwp_linux_dmabuf_v1_interface, 3);
	else if (!strcmp(kind, xdg_wm_base_interface.name))
		surface->shell = wl_registry_bind(registry, name, &xdg_wm_base_interface, 1);
	else if (!strcmp(kind, wp_presentation_interface.name))
		surface->presentation =
			wl_registry_bind(registry, name, &wp_presentation_interface, 1);
}

static void on_global_gone(void *owner, struct wl_registry *registry, uint32_t name)
{
}

static void on_ping(void *owner, struct xdg_wm_base *shell, uint32_t serial)
{
	xdg_wm_base_pong(shell, serial);
}

static void on_configure(void *owner, struct xdg_surface *role, uint32_t serial)
{
	struct surface *surface = owner;

	xdg_surface_ack_configure(role, serial);
	surface->may_draw |= !surface->frames;
}

static void on_turn(void *owner, struct wl_callback *callback, uint32_t time)
{
	((struct surface *)owner)->may_draw = true;
	wl_callback_destroy(callback);
}

static void on_output(void *owner, struct wp_presentation_feedback *proxy, struct wl_output *output)
{
}

static void on_discarded(void *owner, struct wp_presentation_feedback *proxy)
{
	((struct feedback *)owner)->given = true;
	wp_presentation_feedback_destroy(proxy);
}

static void on_presented(void *owner, struct wp_presentation_feedback *proxy, uint32_t seconds_high,
			 uint32_t seconds, uint32_t ns, uint32_t refresh_ns, uint32_t seq_high,
			 uint32_t seq, uint32_t flags)
{
	*(struct feedback *)owner = (struct feedback){ true, seconds * NS_PER_S + ns, refresh_ns };
	wp_presentation_feedback_destroy(proxy);
}

static uint32_t *map_pixels(int fd)
{
	void *pixels = mmap(NULL, BYTES, PROT_WRITE, MAP_SHARED, fd, 0);

	if (pixels == MAP_FAILED)
		err(1, "mmap");
	return pixels;
}

static struct buffer make_buffer(const struct surface *surface)
{
	int fd = (int)must(memfd_create("pixels", 0), "memfd_create");
	struct wl_shm_pool *pool;

	must(ftruncate(fd, BYTES), "ftruncate");
	pool = wl_shm_create_pool(surface->shm, fd, BYTES);
	return (struct buffer){
		.shared = wl_shm_pool_create_buffer(pool, 0, SIDE, SIDE, PITCH,
						    WL_SHM_FORMAT_ARGB8888),
		.pixels = map_pixels(fd),
	};
}

static struct buffer make_gpu_buffer(const struct surface *surface)
{
	struct gpu_buffer gpu = gpu_buffer_new(SIDE);
	struct zwp_linux_buffer_params_v1 *planes;

	if (!surface->dma_bufs)
		errx(1, "this compositor takes no dma-buf");
	planes = zwp_linux_dmabuf_v1_create_params(surface->dma_bufs);
	zwp_linux_buffer_params_v1_add(planes, gpu.dma_buf, 0, 0, gpu.pitch, 0,
				       DRM_FORMAT_MOD_LINEAR);
	return (struct buffer){
		zwp_linux_buffer_params_v1_create_immed(planes, SIDE, SIDE, DRM_FORMAT_ARGB8888, 0),
		gpu.pixels,
		gpu,
	};
}

struct surface *surface_open(bool by_gpu)
{
	static const struct wl_registry_listener globals = { on_global, on_global_gone };
	static const struct xdg_wm_base_listener pings = { on_ping };
	static const struct xdg_surface_listener configures = { on_configure };
	static struct surface surface;
	struct xdg_surface *role;

	surface.display = wl_display_connect(NULL);
	if (!surface.display)
		err(1, "no compositor");
	wl_registry_add_listener(wl_display_get_registry(surface.display), &globals, &surface);
	must(wl_display_roundtrip(surface.display), "the compositor");
	if (!surface.shell || !surface.presentation)
		errx(1, "this compositor has no windows, or gives no feedback");
	xdg_wm_base_add_listener(surface.shell, &pings, NULL);
	for (size_t i = 0; i < BUFFERS; i++)
		surface.buffers[i] = by_gpu ? make_gpu_buffer(&surface) : make_buffer(&surface);
	surface.window = wl_compositor_create_surface(surface.compositor);
	role = xdg_wm_base_get_xdg_surface(surface.shell, surface.window);
	xdg_surface_add_listener(role, &configures, &surface);
	xdg_surface_get_toplevel(role);
	wl_surface_commit(surface.window);
	surface_await_turn(&surface);
	return &surface;
}

pid_t surface_compositor(const struct surface *surface)
{
	struct ucred peer;

	must(getsockopt(wl_display_get_fd(surface->display), SOL_SOCKET, SO_PEERCRED, &peer,
			&(socklen_t){ sizeof(peer) }),
	     "SO_PEERCRED");
	return peer.pid;
}

/* It is translucent, so that no window hides another. */
static void paint(volatile uint32_t *pixels, unsigned int frame)
{
	for (unsigned int i = 0; i < COATS * SIDE * SIDE; i++)
		pixels[i % (SIDE * SIDE)] =
			0xc0000000 | (i % SIDE + frame) % 191 << 16 | (i / SIDE + frame) % 181;
}

void surface_draw(struct surface *surface, struct feedback *feedback)
{
	static const struct wl_callback_listener turns = { on_turn };
	static const struct wp_presentation_feedback_listener feedbacks = { on_output, on_presented,
									    on_discarded };
	const struct buffer *buffer = &surface->buffers[surface->frames++ % BUFFERS];

	paint(buffer->pixels, surface->frames);
	surface->may_draw = false;
	wl_callback_add_listener(wl_surface_frame(surface->window), &turns, surface);
	wp_presentation_feedback_add_listener(
		wp_presentation_feedback(surface->presentation, surface->window), &feedbacks,
		feedback);
	wl_surface_attach(surface->window, buffer->shared, 0, 0);
	wl_surface_damage(surface->window, 0, 0, SIDE, SIDE);
	wl_surface_commit(surface->window);
	must(wl_display_flush(surface->display), "the compositor");
}

void surface_draw_late(struct surface *surface, struct feedback *feedback, uint64_t done_ns)
{
	struct gpu_buffer *buffer = &surface->buffers[surface->frames % BUFFERS].gpu;

	gpu_buffer_begin_job(buffer);
	surface_draw(surface, feedback);
	surface_await_time(surface, done_ns);
	gpu_buffer_end_job(buffer);
}

void surface_await_turn(struct surface *surface)
{
	while (!surface->may_draw)
		must(wl_display_dispatch(surface->display), "the compositor");
}

void surface_await_feedback(struct surface *surface, const struct feedback *feedback)
{
	while (!feedback->given)
		must(wl_display_dispatch(surface->display), "the compositor");
}

void surface_await_time(struct surface *surface, uint64_t time_ns)
{
	struct pollfd socket = { .fd = wl_display_get_fd(surface->display), .events = POLLIN };

	for (uint64_t now; (now = now_ns()) < time_ns;) {
		struct timespec left = timespec_of(time_ns - now);

		if (must(ppoll(&socket, 1, &left, NULL), "ppoll"))
			must(wl_display_dispatch(surface->display), "the compositor");
	}
}
