noinst_LIBRARIES += libhyp.a
libhyp_a_SOURCES = daemon/hyp/collector.c daemon/hyp/collector.h daemon/hyp/event.h daemon/hyp/text.c daemon/hyp/text.h
