include client/render/local.mk

# A library, so that the manual's generator can read the verbs.
noinst_LIBRARIES += libclient.a
libclient_a_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -I$(srcdir)/client \
	-DPKGLIBEXECDIR='"$(pkglibexecdir)"' -DSYSCONFDIR='"$(sysconfdir)"' \
	$(JANSSON_CFLAGS) $(NCURSES_CFLAGS)
libclient_a_SOURCES = $(render_sources) \
	client/check.c \
	client/compare.c client/compare.h \
	client/connection.c client/connection.h \
	client/diff.c \
	client/download.c client/download.h \
	client/export.c \
	client/frames.c \
	client/help.c client/help.h \
	client/incidents.c \
	client/mark.c \
	client/metrics.c \
	client/moment.c client/moment.h \
	client/private_replay.c client/private_replay.h \
	client/profile.c \
	client/profile_diff.c client/profile_diff.h \
	client/record.c \
	client/record_etm.c client/record_etm.h \
	client/redact.c client/redact.h \
	client/reply.c client/reply.h \
	client/report.c \
	client/saved_snapshot.c client/saved_snapshot.h \
	client/saving.c client/saving.h \
	client/significance.c client/significance.h \
	client/snapshot.c \
	client/sorter.c client/sorter.h \
	client/status.c client/status.h \
	client/stream.c \
	client/top.c \
	client/verb.c client/verb.h \
	client/verbs.c \
	client/why.c \
	client/why_stay.c client/why_stay.h
client_libraries = libclient.a libcommon.a $(JANSSON_LIBS) $(NCURSES_LIBS) $(ZLIB_LIBS) -lm

bin_PROGRAMS += hyptracectl
hyptracectl_SOURCES = client/main.c
hyptracectl_LDADD = $(client_libraries)
