check_PROGRAMS += tests/release/test_stored_incidents
