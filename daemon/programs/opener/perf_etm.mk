# The files of the item "etm".
opener_sources += daemon/base/opener_etm.h \
	daemon/programs/opener/perf_etm.c daemon/programs/opener/perf_etm.h \
	daemon/programs/opener/perf_etm_code.c daemon/programs/opener/perf_etm_kernel.c
