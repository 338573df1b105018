noinst_LIBRARIES += libopen.a
libopen_a_SOURCES =
