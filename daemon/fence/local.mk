noinst_LIBRARIES += libfence.a
libfence_a_SOURCES =
