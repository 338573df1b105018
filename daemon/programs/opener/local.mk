pkglibexec_PROGRAMS += hyptraced-opener
hyptraced_opener_SOURCES = \
	daemon/programs/opener/bpf.c \
	daemon/programs/opener/hypercalls.c \
	daemon/programs/opener/main.c \
	daemon/programs/opener/objects.h \
	daemon/programs/opener/ops.h \
	daemon/programs/opener/perf_el2.c \
	daemon/programs/opener/perf_etm.c daemon/programs/opener/perf_etm.h \
	daemon/programs/opener/perf_etm_code.c \
	daemon/programs/opener/perf_etm_kernel.c \
	daemon/programs/opener/perf_etm_rings.c \
	daemon/programs/opener/perf_etm_warrant.c \
	daemon/programs/opener/remote.c daemon/programs/opener/remote.h \
	daemon/programs/opener/remote_files.c \
	daemon/programs/opener/tracefs.c
nodist_hyptraced_opener_SOURCES = bpf/objects.c bpf/own_objects.c
# Of the daemon it takes the reader of the configuration, and two tables of settings.
hyptraced_opener_LDADD = $(daemon_libraries) $(daemon_system_libraries)

templated += systemd/hyptraced-opener@.service systemd/hyptraced-etm@.service
systemdunit_DATA += systemd/hyptraced-opener@.service systemd/hyptraced-etm@.service
dist_systemdunit_DATA += systemd/hyptraced-opener.socket systemd/hyptraced-etm.socket
