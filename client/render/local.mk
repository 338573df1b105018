render_sources = \
	client/render/chart.c \
	client/render/dashboard.c client/render/dashboard.h \
	client/render/domain.h \
	client/render/etm.c \
	client/render/fence.c client/render/fence.h \
	client/render/fence_stream.c \
	client/render/format.c client/render/format.h \
	client/render/hint.c client/render/hint.h \
	client/render/hyp.c \
	client/render/incident_stream.c \
	client/render/output.c client/render/output.h \
	client/render/panels.c client/render/panels.h \
	client/render/screen.c client/render/screen.h \
	client/render/vms.c client/render/vms.h \
	client/render/why.c client/render/why.h
