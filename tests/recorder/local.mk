check_PROGRAMS += tests/recorder/test_store
