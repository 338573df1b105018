client_sources += \
	client/recorder/compare.c client/recorder/compare.h \
	client/recorder/dashboard.c client/recorder/dashboard.h \
	client/recorder/diff.c \
	client/recorder/domain.c \
	client/recorder/export.c \
	client/recorder/incidents.c \
	client/recorder/mark.c \
	client/recorder/overlap.c client/recorder/overlap.h \
	client/recorder/panels.c client/recorder/panels.h \
	client/recorder/record.c \
	client/recorder/saved_snapshot.c client/recorder/saved_snapshot.h \
	client/recorder/screen.c client/recorder/screen.h \
	client/recorder/sorter.c client/recorder/sorter.h \
	client/recorder/top.c
