noinst_LIBRARIES += libetm.a
libetm_a_SOURCES =
