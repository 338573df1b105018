client_sources += client/fence/chart.c client/fence/domain.c client/fence/fence.h \
	client/fence/rows.c client/fence/why.c
