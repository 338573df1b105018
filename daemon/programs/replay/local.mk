# A library, so that tests and fuzzers can run the readers without the program.
noinst_LIBRARIES += libreplay.a
libreplay_a_SOURCES = \
	daemon/programs/replay/bare_times.c daemon/programs/replay/bare_times.h \
	daemon/programs/replay/dispatch.c daemon/programs/replay/dispatch.h \
	daemon/programs/replay/ftrace_lines.c daemon/programs/replay/ftrace_lines.h \
	daemon/programs/replay/inputs.c daemon/programs/replay/inputs.h \
	daemon/programs/replay/perf_data.c \
	daemon/programs/replay/perf_tracepoints.c daemon/programs/replay/perf_tracepoints.h \
	daemon/programs/replay/perfetto.c \
	daemon/programs/replay/perfetto_compact.c daemon/programs/replay/perfetto_compact.h \
	daemon/programs/replay/perfetto_events.c daemon/programs/replay/perfetto_events.h \
	daemon/programs/replay/perfetto_tasks.c daemon/programs/replay/perfetto_tasks.h \
	daemon/programs/replay/progress.c daemon/programs/replay/progress.h \
	daemon/programs/replay/raw_events.c daemon/programs/replay/raw_events.h \
	daemon/programs/replay/replay.c daemon/programs/replay/replay.h \
	daemon/programs/replay/text.c \
	daemon/programs/replay/trace_dat.c
replay_libraries = libreplay.a $(daemon_libraries) $(daemon_system_libraries) $(ZSTD_LIBS) \
	$(ARCHIVE_LIBS)

pkglibexec_PROGRAMS += hyptraced-replay
hyptraced_replay_SOURCES = daemon/programs/replay/main.c
hyptraced_replay_LDADD = $(replay_libraries)
