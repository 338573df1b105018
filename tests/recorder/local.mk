check_PROGRAMS += tests/recorder/test_recording tests/recorder/test_span_copy \
	tests/recorder/test_store
