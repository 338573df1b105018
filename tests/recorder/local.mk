check_PROGRAMS += tests/recorder/test_recording tests/recorder/test_still \
	tests/recorder/test_store
