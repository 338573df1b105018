noinst_LIBRARIES += libsched.a
libsched_a_SOURCES = \
	x
