noinst_LIBRARIES += libtrace.a
libtrace_a_SOURCES = daemon/trace/event.h daemon/trace/source.h
