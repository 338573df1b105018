noinst_LIBRARIES += libtrace.a
libtrace_a_SOURCES = \
	daemon/trace/binding.c daemon/trace/binding.h \
	daemon/trace/bytes.h \
	daemon/trace/dat.c daemon/trace/dat.h \
	daemon/trace/dat_parts.c daemon/trace/dat_parts.h \
	daemon/trace/dat_stream.c \
	daemon/trace/dat_v6.c \
	daemon/trace/dat_v7.c \
	daemon/trace/event.c daemon/trace/event.h \
	daemon/trace/heap.h \
	daemon/trace/instance.c daemon/trace/instance.h \
	daemon/trace/line.c daemon/trace/line.h \
	daemon/trace/merge.c daemon/trace/merge.h \
	daemon/trace/page.c daemon/trace/page.h \
	daemon/trace/pattern.c daemon/trace/pattern.h \
	daemon/trace/queue.c daemon/trace/queue.h \
	daemon/trace/reword.c \
	daemon/trace/ring.c daemon/trace/ring.h \
	daemon/trace/source.c daemon/trace/source.h \
	daemon/trace/symbols.c daemon/trace/symbols.h \
	daemon/trace/tasks.c daemon/trace/tasks.h \
	daemon/trace/unpack.c daemon/trace/unpack.h

replay_sources += \
	daemon/programs/replay/audience.c daemon/programs/replay/audience.h \
	daemon/programs/replay/perfetto_events.c daemon/programs/replay/perfetto_events.h \
	daemon/programs/replay/perfetto_wire.h \
	daemon/programs/replay/progress.c daemon/programs/replay/progress.h
