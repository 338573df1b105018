# The daemon's side.
noinst_LIBRARIES += libopen.a
libopen_a_SOURCES = \
	daemon/base/opener.c daemon/base/opener.h \
	daemon/base/opener_bpf.c daemon/base/opener_bpf.h \
	daemon/base/opener_wire.c daemon/base/opener_wire.h

opener_sources = \
	daemon/programs/opener/bpf.c \
	daemon/programs/opener/main.c \
	daemon/programs/opener/menu.h \
	daemon/programs/opener/objects.h \
	daemon/programs/opener/perf_el2.c
include daemon/programs/opener/perf_etm.mk

pkglibexec_PROGRAMS += hyptraced-opener
hyptraced_opener_SOURCES = $(opener_sources)
nodist_hyptraced_opener_SOURCES = bpf/objects.c
hyptraced_opener_LDADD = libopen.a libbase.a $(LIBBPF_LIBS) $(SYSTEMD_LIBS)

templated += systemd/hyptraced-opener@.service
systemdunit_DATA += systemd/hyptraced-opener@.service
dist_systemdunit_DATA += systemd/hyptraced-opener.socket
