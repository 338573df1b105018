noinst_LIBRARIES += libviews.a
libviews_a_SOURCES = \
	daemon/views/field_path.c daemon/views/field_path.h \
	daemon/views/health.c daemon/views/health.h \
	daemon/views/hub.c daemon/views/hub.h \
	daemon/views/metrics.c daemon/views/metrics.h \
	daemon/views/origin.c daemon/views/origin.h \
	daemon/views/overview.c daemon/views/overview.h \
	daemon/views/prometheus.c daemon/views/prometheus.h \
	daemon/views/rule_state.c daemon/views/rule_state.h \
	daemon/views/rules.c daemon/views/rules.h \
	daemon/views/snapshot.c daemon/views/snapshot.h \
	daemon/views/span_report.c daemon/views/span_report.h \
	daemon/views/stream.c daemon/views/stream.h
