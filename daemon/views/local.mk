noinst_LIBRARIES += libviews.a
libviews_a_SOURCES = \
	daemon/views/hub.c daemon/views/hub.h \
	daemon/views/origin.c daemon/views/origin.h \
	daemon/views/overview.c daemon/views/overview.h \
	daemon/views/snapshot.c daemon/views/snapshot.h \
	daemon/views/span_report.c daemon/views/span_report.h \
	daemon/views/stream.c daemon/views/stream.h
