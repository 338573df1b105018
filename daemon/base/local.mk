noinst_LIBRARIES += libbase.a
libbase_a_SOURCES = \
	daemon/base/buffer.c daemon/base/buffer.h \
	daemon/base/clock.h \
	daemon/base/collector.h \
	daemon/base/field.c daemon/base/field.h \
	daemon/base/file.c daemon/base/file.h \
	daemon/base/hash.h \
	daemon/base/histogram.c daemon/base/histogram.h \
	daemon/base/json.c daemon/base/json.h \
	daemon/base/log.c daemon/base/log.h \
	daemon/base/memory.c daemon/base/memory.h \
	daemon/base/method.c daemon/base/method.h \
	daemon/base/rolling.c daemon/base/rolling.h \
	daemon/base/rolling_histogram.c daemon/base/rolling_histogram.h \
	daemon/base/setting.c daemon/base/setting.h \
	daemon/base/span.c daemon/base/span.h \
	daemon/base/status.c daemon/base/status.h \
	daemon/base/table.c daemon/base/table.h \
	daemon/base/text.c daemon/base/text.h \
	daemon/base/util.h \
	daemon/base/window.h
