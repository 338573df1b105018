noinst_LIBRARIES += libfence.a
libfence_a_SOURCES = \
	daemon/fence/applications.c daemon/fence/applications.h \
	daemon/fence/cadence.c daemon/fence/cadence.h \
	daemon/fence/clients.c \
	daemon/fence/collector.c daemon/fence/collector.h \
	daemon/fence/commits.c \
	daemon/fence/decode.c \
	daemon/fence/display.h \
	daemon/fence/explain.c daemon/fence/explain.h \
	daemon/fence/explain_stall.c \
	daemon/fence/fact.h \
	daemon/fence/fields.c \
	daemon/fence/frames.c \
	daemon/fence/freezes.c daemon/fence/freezes.h \
	daemon/fence/graph.c daemon/fence/graph.h \
	daemon/fence/hooks.c daemon/fence/hooks.h \
	daemon/fence/jobs.c daemon/fence/jobs.h \
	daemon/fence/lateness.c \
	daemon/fence/live.c daemon/fence/live.h \
	daemon/fence/model.c daemon/fence/model.h \
	daemon/fence/named_rows.c daemon/fence/named_rows.h \
	daemon/fence/outcome.c \
	daemon/fence/path.c \
	daemon/fence/report.c daemon/fence/report.h \
	daemon/fence/report_frames.c \
	daemon/fence/report_trouble.c \
	daemon/fence/settings.h \
	daemon/fence/shapes.c daemon/fence/shapes.h \
	daemon/fence/sources.c daemon/fence/sources.h \
	daemon/fence/span_kinds.h \
	daemon/fence/stall.c daemon/fence/stall.h \
	daemon/fence/state.h \
	daemon/fence/stuck.c daemon/fence/stuck.h \
	daemon/fence/threads.c \
	daemon/fence/vblank.c \
	daemon/fence/waits.c daemon/fence/waits.h \
	daemon/fence/why.c daemon/fence/why.h
