noinst_LIBRARIES += libcore.a
libcore_a_SOURCES = \
	daemon/core/activity.c daemon/core/activity.h \
	daemon/core/buffer.c daemon/core/buffer.h \
	daemon/core/bytes.h \
	daemon/core/cause.c daemon/core/cause.h \
	daemon/core/collector.h \
	daemon/core/explanation.c daemon/core/explanation.h \
	daemon/core/field.c daemon/core/field.h \
	daemon/core/histogram.c daemon/core/histogram.h \
	daemon/core/hyp_detail.c daemon/core/hyp_detail.h \
	daemon/core/json.c daemon/core/json.h \
	daemon/core/log.c daemon/core/log.h \
	daemon/core/memory.c daemon/core/memory.h \
	daemon/core/method.c daemon/core/method.h \
	daemon/core/protobuf.h \
	daemon/core/rolling.c daemon/core/rolling.h \
	daemon/core/rolling_histogram.c daemon/core/rolling_histogram.h \
	daemon/core/setting.c daemon/core/setting.h \
	daemon/core/span.c daemon/core/span.h \
	daemon/core/status.c daemon/core/status.h \
	daemon/core/stay_story.c daemon/core/stay_story.h \
	daemon/core/stays.h \
	daemon/core/table.c daemon/core/table.h \
	daemon/core/threads.c daemon/core/threads.h \
	daemon/core/vm_loss.h \
	daemon/core/window.h \
	daemon/core/worker.c daemon/core/worker.h
