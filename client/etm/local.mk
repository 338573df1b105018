client_sources += \
	client/etm/domain.c \
	client/etm/download.c client/etm/download.h \
	client/etm/profile.c \
	client/etm/record.c client/etm/record.h
