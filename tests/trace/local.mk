EXTRA_PROGRAMS += tests/trace/ringwatch
tests_trace_ringwatch_LDADD = $(daemon_libraries) $(daemon_system_libraries)

check_PROGRAMS += tests/trace/test_event_text tests/trace/test_instance_plans tests/trace/test_proc

if HAVE_TRACECMD
check_PROGRAMS += tests/trace/dat_records
tests_trace_dat_records_CPPFLAGS = $(AM_CPPFLAGS) $(TRACECMD_CFLAGS)
tests_trace_dat_records_LDADD = $(daemon_libraries) $(daemon_system_libraries) \
	$(TRACECMD_LIBS) $(ZSTD_LIBS)
endif
