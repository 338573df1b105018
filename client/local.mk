include client/fence/local.mk
include client/etm/local.mk
include client/kvm/local.mk
include client/recorder/local.mk

# A library, so that the manual's generator can read the verbs.
noinst_LIBRARIES += libclient.a
libclient_a_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/client -DPKGLIBEXECDIR='"$(pkglibexecdir)"' \
	$(JANSSON_CFLAGS) $(NCURSES_CFLAGS)
libclient_a_SOURCES = $(client_sources) \
	client/check.c \
	client/connection.c client/connection.h \
	client/domain.h \
	client/format.c client/format.h \
	client/help.c client/help.h \
	client/hint.c client/hint.h \
	client/hyp.c \
	client/metrics.c \
	client/output.c client/output.h \
	client/private_replay.c client/private_replay.h \
	client/reply.c client/reply.h \
	client/saving.c client/saving.h \
	client/snapshot.c \
	client/status.c client/status.h \
	client/stream.c \
	client/verb.c client/verb.h \
	client/verbs.c
client_libraries = libclient.a $(JANSSON_LIBS) $(NCURSES_LIBS) $(ZLIB_LIBS) -lm

bin_PROGRAMS += hyptracectl
hyptracectl_SOURCES = client/main.c
hyptracectl_LDADD = $(client_libraries)
