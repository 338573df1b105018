noinst_LIBRARIES += libdaemon.a
libdaemon_a_SOURCES = \
	daemon/budget.c daemon/budget.h \
	daemon/config.c daemon/config.h \
	daemon/daemon.c daemon/daemon.h \
	daemon/duty.c daemon/duty.h \
	daemon/parts.c daemon/parts.h \
	daemon/supervisor.c daemon/supervisor.h \
	daemon/uevents.c daemon/uevents.h

bin_PROGRAMS += hyptraced
hyptraced_SOURCES = daemon/main.c
hyptraced_LDADD = $(daemon_libraries) $(daemon_system_libraries)

# A library, so that tests and fuzzers can run the readers without the program.
noinst_LIBRARIES += libreplay.a
libreplay_a_SOURCES = $(replay_sources) \
	daemon/programs/replay/capture.c daemon/programs/replay/capture.h \
	daemon/programs/replay/ftrace_lines.c daemon/programs/replay/ftrace_lines.h \
	daemon/programs/replay/perf_data.c \
	daemon/programs/replay/perfetto.c \
	daemon/programs/replay/replay.c daemon/programs/replay/replay.h \
	daemon/programs/replay/text.c \
	daemon/programs/replay/trace_dat.c
replay_libraries = libreplay.a $(daemon_libraries) $(daemon_system_libraries) $(ZSTD_LIBS)

pkglibexec_PROGRAMS += hyptraced-replay
hyptraced_replay_SOURCES = daemon/programs/replay/main.c
hyptraced_replay_LDADD = $(replay_libraries)
