EXTRA_PROGRAMS += tests/etm/spin
tests_etm_spin_CFLAGS = $(AM_CFLAGS) -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer
tests_etm_spin_LDFLAGS = -Wl,--build-id
tests_etm_spin_LDADD =
