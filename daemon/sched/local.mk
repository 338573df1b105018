noinst_LIBRARIES += libsched.a
libsched_a_SOURCES = \
	daemon/sched/collector.c daemon/sched/collector.h \
	daemon/sched/events.c daemon/sched/events.h \
	daemon/sched/live.c daemon/sched/live.h \
	daemon/sched/model.c daemon/sched/model.h \
	daemon/sched/sched.h \
	daemon/sched/span_kinds.h
