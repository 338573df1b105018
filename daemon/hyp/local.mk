noinst_LIBRARIES += libhyp.a
libhyp_a_SOURCES = \
	daemon/hyp/clock.h \
	daemon/hyp/collector.c daemon/hyp/collector.h \
	daemon/hyp/event.h \
	daemon/hyp/feed.c \
	daemon/hyp/fields.c \
	daemon/hyp/guard.c daemon/hyp/guard.h \
	daemon/hyp/guests.c daemon/hyp/guests.h \
	daemon/hyp/identity.c daemon/hyp/identity.h \
	daemon/hyp/intake.c daemon/hyp/intake.h \
	daemon/hyp/memo.c daemon/hyp/memo.h \
	daemon/hyp/model.c daemon/hyp/model.h daemon/hyp/model_parts.h \
	daemon/hyp/page.c daemon/hyp/page.h \
	daemon/hyp/pump.c daemon/hyp/pump.h \
	daemon/hyp/reason.c daemon/hyp/reason.h \
	daemon/hyp/remote.c daemon/hyp/remote.h \
	daemon/hyp/report.c daemon/hyp/report.h \
	daemon/hyp/settings.c daemon/hyp/settings.h \
	daemon/hyp/source.c daemon/hyp/source.h \
	daemon/hyp/tally.c daemon/hyp/tally.h \
	daemon/hyp/text.c daemon/hyp/text.h
