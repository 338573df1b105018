#include "screen.h"

#include <drm.h>
#include <drm_fourcc.h>
#include <err.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "workload.h"

#define SIDE 64
#define TOTAL_SIDE 100
#define LIST_LIMIT 64
#define ADDRESS(pointer) ((uintptr_t)(pointer))

struct request {
	uint32_t objects[LIST_LIMIT], counts[LIST_LIMIT], properties[LIST_LIMIT];
	uint64_t values[LIST_LIMIT];
	uint32_t count;
};

static uint32_t find_property(int fd, uint32_t object, const char *name, uint64_t *value)
{
	uint32_t ids[LIST_LIMIT] = { 0 };
	uint64_t values[LIST_LIMIT] = { 0 };
	struct drm_mode_obj_get_properties list = { ADDRESS(ids), ADDRESS(values), LIST_LIMIT,
						    object };

	MUST_IOCTL(fd, DRM_IOCTL_MODE_OBJ_GETPROPERTIES, &list);
	for (uint32_t i = 0; i < list.count_props; i++) {
		struct drm_mode_get_property property = { .prop_id = ids[i] };

		MUST_IOCTL(fd, DRM_IOCTL_MODE_GETPROPERTY, &property);
		if (value)
			*value = values[i];
		if (strcmp(property.name, name) == 0)
			return ids[i];
	}
	errx(1, "no property %s", name);
}

static void add(struct request *request, uint32_t object, uint32_t property, uint64_t value)
{
	request->objects[request->count] = object;
	request->counts[request->count] = 1;
	request->properties[request->count] = property;
	request->values[request->count++] = value;
}

static void submit(int fd, const struct request *request, uint32_t flags)
{
	struct drm_mode_atomic atomic = {
		.flags = flags,
		.count_objs = request->count,
		.objs_ptr = ADDRESS(request->objects),
		.count_props_ptr = ADDRESS(request->counts),
		.props_ptr = ADDRESS(request->properties),
		.prop_values_ptr = ADDRESS(request->values),
	};

	MUST_IOCTL(fd, DRM_IOCTL_MODE_ATOMIC, &atomic);
}

static void find_objects(struct screen *screen)
{
	uint32_t planes[LIST_LIMIT] = { 0 };
	struct drm_mode_get_plane_res list = { ADDRESS(planes), LIST_LIMIT };
	struct drm_mode_card_res card = { .crtc_id_ptr = ADDRESS(&screen->crtc),
					  .connector_id_ptr = ADDRESS(&screen->connector),
					  .count_crtcs = 1,
					  .count_connectors = 1 };
	uint64_t type = 0;

	MUST_IOCTL(screen->fd, DRM_IOCTL_MODE_GETRESOURCES, &card);
	MUST_IOCTL(screen->fd, DRM_IOCTL_MODE_GETPLANERESOURCES, &list);
	for (uint32_t i = 0; i < list.count_planes && type != 1 /* primary */; i++) {
		screen->plane = planes[i];
		find_property(screen->fd, planes[i], "type", &type);
	}
	screen->buffer_property = find_property(screen->fd, screen->plane, "FB_ID", NULL);
	screen->fence_property = find_property(screen->fd, screen->plane, "IN_FENCE_FD", NULL);
}

static uint32_t make_buffer(int fd)
{
	struct drm_mode_create_dumb dumb = { .width = SIDE, .height = SIDE, .bpp = 32 };
	struct drm_mode_fb_cmd2 buffer = { .width = SIDE,
					   .height = SIDE,
					   .pixel_format = DRM_FORMAT_XRGB8888 };

	MUST_IOCTL(fd, DRM_IOCTL_MODE_CREATE_DUMB, &dumb);
	buffer.handles[0] = dumb.handle;
	buffer.pitches[0] = dumb.pitch;
	MUST_IOCTL(fd, DRM_IOCTL_MODE_ADDFB2, &buffer);
	return buffer.fb_id;
}

static uint32_t make_mode(int fd, unsigned int hz)
{
	struct drm_mode_modeinfo mode = {
		.clock = TOTAL_SIDE * TOTAL_SIDE * hz / 1000,
		.hdisplay = SIDE,
		.hsync_start = SIDE + 8,
		.hsync_end = SIDE + 16,
		.htotal = TOTAL_SIDE,
		.vdisplay = SIDE,
		.vsync_start = SIDE + 8,
		.vsync_end = SIDE + 16,
		.vtotal = TOTAL_SIDE,
		.vrefresh = hz,
	};
	struct drm_mode_create_blob blob = { ADDRESS(&mode), sizeof(mode) };

	MUST_IOCTL(fd, DRM_IOCTL_MODE_CREATEPROPBLOB, &blob);
	return blob.blob_id;
}

static void set_mode(const struct screen *screen, unsigned int hz)
{
	const struct {
		uint32_t object;
		const char *name;
		uint64_t value;
	} settings[] = {
		{ screen->connector, "CRTC_ID", screen->crtc },
		{ screen->crtc, "MODE_ID", make_mode(screen->fd, hz) },
		{ screen->crtc, "ACTIVE", 1 },
		{ screen->plane, "FB_ID", screen->buffers[0] },
		{ screen->plane, "CRTC_ID", screen->crtc },
		{ screen->plane, "SRC_W", SIDE << 16 },
		{ screen->plane, "SRC_H", SIDE << 16 },
		{ screen->plane, "CRTC_W", SIDE },
		{ screen->plane, "CRTC_H", SIDE },
	};
	struct request request = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		add(&request, settings[i].object,
		    find_property(screen->fd, settings[i].object, settings[i].name, NULL),
		    settings[i].value);
	submit(screen->fd, &request, DRM_MODE_ATOMIC_ALLOW_MODESET);
}

struct screen screen_open(const char *driver, unsigned int hz)
{
	struct screen screen = { .fd = open_drm(driver, "card") };
	struct drm_set_client_cap atomic = { DRM_CLIENT_CAP_ATOMIC, 1 };

	MUST_IOCTL(screen.fd, DRM_IOCTL_SET_CLIENT_CAP, &atomic);
	find_objects(&screen);
	screen.buffers[0] = make_buffer(screen.fd);
	screen.buffers[1] = make_buffer(screen.fd);
	set_mode(&screen, hz);
	return screen;
}

void screen_commit(struct screen *screen, int fence, uint32_t flags)
{
	struct request request = { 0 };

	screen->flips += !(flags & DRM_MODE_ATOMIC_TEST_ONLY);
	add(&request, screen->plane, screen->buffer_property, screen->buffers[screen->flips % 2]);
	if (fence >= 0)
		add(&request, screen->plane, screen->fence_property, fence);
	submit(screen->fd, &request, flags);
}

uint32_t screen_await_flip(const struct screen *screen)
{
	struct drm_event_vblank event;

	must(read(screen->fd, &event, sizeof(event)), "read");
	return event.sequence;
}
