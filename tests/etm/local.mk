check_PROGRAMS += tests/etm/test_ranking tests/etm/test_spool tests/etm/test_burst_thread \
	tests/etm/test_stores tests/etm/test_machine

EXTRA_PROGRAMS += tests/etm/spin tests/etm/bare_decode tests/etm/hold_etm tests/etm/two_listeners
tests_etm_spin_CFLAGS = $(AM_CFLAGS) -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer
tests_etm_spin_LDFLAGS = -Wl,--build-id
tests_etm_spin_LDADD =
tests_etm_bare_decode_LDADD = $(OPENCSD_LIBS)
tests_etm_hold_etm_LDADD =
tests_etm_two_listeners_LDFLAGS = -Wl,--build-id
