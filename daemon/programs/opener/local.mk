pkglibexec_PROGRAMS += hyptraced-opener
hyptraced_opener_SOURCES = \
	daemon/programs/opener/bpf.c \
	daemon/programs/opener/main.c \
	daemon/programs/opener/objects.h \
	daemon/programs/opener/ops.h \
	daemon/programs/opener/perf_el2.c \
	daemon/programs/opener/perf_etm.c daemon/programs/opener/perf_etm.h \
	daemon/programs/opener/perf_etm_code.c \
	daemon/programs/opener/perf_etm_kernel.c
nodist_hyptraced_opener_SOURCES = bpf/objects.c
hyptraced_opener_LDADD = libkernel.a libcore.a libcommon.a $(LIBBPF_LIBS) $(SYSTEMD_LIBS)

templated += systemd/hyptraced-opener@.service
systemdunit_DATA += systemd/hyptraced-opener@.service
dist_systemdunit_DATA += systemd/hyptraced-opener.socket
