noinst_LIBRARIES += libcommon.a
libcommon_a_SOURCES = \
	common/clock.h \
	common/file.c common/file.h \
	common/hash.h \
	common/text.c common/text.h \
	common/util.h
