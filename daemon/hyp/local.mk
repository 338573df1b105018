noinst_LIBRARIES += libhyp.a
libhyp_a_SOURCES =
