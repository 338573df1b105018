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
