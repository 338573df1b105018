EXTRA_PROGRAMS += tests/trace/ringwatch
tests_trace_ringwatch_LDADD = libtrace.a libbase.a $(daemon_system_libraries)
