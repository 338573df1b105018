noinst_LIBRARIES += librecorder.a
librecorder_a_SOURCES = \
	daemon/views/recorder/recorder.c daemon/views/recorder/recorder.h \
	daemon/views/recorder/cpu_waits.c daemon/views/recorder/cpu_waits.h \
	daemon/views/recorder/export.c \
	daemon/views/recorder/history.c daemon/views/recorder/history.h \
	daemon/views/recorder/incidents.c \
	daemon/views/recorder/overlap.c \
	daemon/views/recorder/parts.h \
	daemon/views/recorder/picture.c daemon/views/recorder/picture.h \
	daemon/views/recorder/protobuf.h \
	daemon/views/recorder/recording.c \
	daemon/views/recorder/stall.c \
	daemon/views/recorder/still.c daemon/views/recorder/still.h \
	daemon/views/recorder/store.c daemon/views/recorder/store.h \
	daemon/views/recorder/track_events.c daemon/views/recorder/track_events.h
