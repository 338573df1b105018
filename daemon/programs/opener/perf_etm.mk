# The files of the item "etm".
opener_sources += daemon/programs/opener/perf_etm.c
