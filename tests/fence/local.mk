# Only libdrm's copy of the kernel's headers is used, which suits every architecture.
fence_workload_flags = -D_GNU_SOURCE -isystem /usr/include/libdrm
fence_workload_sources = tests/fence/workload.c tests/fence/workload.h

EXTRA_PROGRAMS += tests/fence/frames tests/fence/fences
tests_fence_frames_SOURCES = tests/fence/frames.c tests/fence/screen.c tests/fence/screen.h \
	$(fence_workload_sources)
tests_fence_frames_CPPFLAGS = $(fence_workload_flags)
tests_fence_frames_LDADD =
tests_fence_fences_SOURCES = tests/fence/fences.c $(fence_workload_sources)
tests_fence_fences_CPPFLAGS = $(fence_workload_flags)
tests_fence_fences_LDADD =

EXTRA_PROGRAMS += tests/fence/window tests/fence/mouse
tests_fence_window_SOURCES = tests/fence/window.c tests/fence/surface.c tests/fence/surface.h \
	tests/fence/gpu_buffer.c tests/fence/gpu_buffer.h $(fence_workload_sources)
tests_fence_window_CPPFLAGS = $(fence_workload_flags) -isystem wayland
tests_fence_window_LDADD = -lwayland-client
tests_fence_mouse_SOURCES = tests/fence/mouse.c $(fence_workload_sources)
tests_fence_mouse_CPPFLAGS = $(fence_workload_flags)
tests_fence_mouse_LDADD =

CLEANFILES += wayland/protocols.h
$(tests_fence_window_OBJECTS): wayland/protocols.h
wayland/protocols.h: tests/fence/protocols
	$(AM_V_GEN)$(srcdir)/tests/fence/protocols wayland

check_PROGRAMS += tests/fence/test_job_graphs tests/fence/test_bounds
tests_fence_test_job_graphs_SOURCES = tests/fence/test_job_graphs.c tests/fence/plant.c \
	tests/fence/plant.h
tests_fence_test_bounds_SOURCES = tests/fence/test_bounds.c
