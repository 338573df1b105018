noinst_LIBRARIES += libcommon.a
libcommon_a_SOURCES = \
	common/build_id.c common/build_id.h \
	common/clock.h \
	common/draft.c common/draft.h \
	common/file.c common/file.h \
	common/hash.h \
	common/mapping.h \
	common/order.h \
	common/process.c common/process.h \
	common/quantity.c common/quantity.h \
	common/quota.c common/quota.h \
	common/socket.c common/socket.h \
	common/text.c common/text.h \
	common/util.h \
	common/words.c common/words.h
