noinst_LIBRARIES += libhyp.a
libhyp_a_SOURCES = \
	daemon/hyp/aborts.c daemon/hyp/aborts.h \
	daemon/hyp/call_lines.c daemon/hyp/call_lines.h \
	daemon/hyp/calls.c daemon/hyp/calls.h \
	daemon/hyp/clock.h \
	daemon/hyp/collector.c daemon/hyp/collector.h \
	daemon/hyp/el2.c daemon/hyp/el2.h \
	daemon/hyp/event.h \
	daemon/hyp/feed.c \
	daemon/hyp/fields.c \
	daemon/hyp/hvc_sites.c daemon/hyp/hvc_sites.h \
	daemon/hyp/in_place.c daemon/hyp/in_place.h \
	daemon/hyp/inotify.c daemon/hyp/inotify.h \
	daemon/hyp/line_cache.c daemon/hyp/line_cache.h \
	daemon/hyp/model.c daemon/hyp/model.h \
	daemon/hyp/model_parts.h \
	daemon/hyp/names.c daemon/hyp/names.h \
	daemon/hyp/page.c daemon/hyp/page.h \
	daemon/hyp/parse.c daemon/hyp/parse.h \
	daemon/hyp/plain_calls.c \
	daemon/hyp/probes.c daemon/hyp/probes.h \
	daemon/hyp/readers.c daemon/hyp/readers.h \
	daemon/hyp/reason.c daemon/hyp/reason.h \
	daemon/hyp/remote.c daemon/hyp/remote.h \
	daemon/hyp/report.c daemon/hyp/report.h \
	daemon/hyp/ring_copy.c daemon/hyp/ring_copy.h \
	daemon/hyp/ring_size.h \
	daemon/hyp/settings.c daemon/hyp/settings.h \
	daemon/hyp/source.c daemon/hyp/source.h \
	daemon/hyp/span_kinds.h \
	daemon/hyp/tally.c daemon/hyp/tally.h \
	daemon/hyp/text.c daemon/hyp/text.h
