noinst_LIBRARIES += librecorder.a
librecorder_a_SOURCES =
