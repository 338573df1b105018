noinst_LIBRARIES += libviews.a
libviews_a_SOURCES = \
	daemon/views/export.c \
	daemon/views/field_path.c daemon/views/field_path.h \
	daemon/views/health.c daemon/views/health.h \
	daemon/views/history.c daemon/views/history.h \
	daemon/views/hub.c daemon/views/hub.h \
	daemon/views/incident_store.c daemon/views/incident_store.h \
	daemon/views/incidents.c \
	daemon/views/metrics.c daemon/views/metrics.h \
	daemon/views/origin.c daemon/views/origin.h \
	daemon/views/overview.c daemon/views/overview.h \
	daemon/views/perfetto_export.c daemon/views/perfetto_export.h \
	daemon/views/prometheus.c daemon/views/prometheus.h \
	daemon/views/record.c \
	daemon/views/recorder.c daemon/views/recorder.h \
	daemon/views/recorder_parts.h \
	daemon/views/rule_state.c daemon/views/rule_state.h \
	daemon/views/rules.c daemon/views/rules.h \
	daemon/views/snapshot.c daemon/views/snapshot.h \
	daemon/views/span_copy.c daemon/views/span_copy.h \
	daemon/views/span_report.c daemon/views/span_report.h \
	daemon/views/stream.c daemon/views/stream.h \
	daemon/views/why.c daemon/views/why.h \
	daemon/views/why_frame.c \
	daemon/views/why_overlap.c daemon/views/why_overlap.h \
	daemon/views/why_parts.h \
	daemon/views/why_stay.c daemon/views/why_stay.h \
	daemon/views/why_stay_words.c \
	daemon/views/why_vm.c \
	daemon/views/why_vm_words.c
