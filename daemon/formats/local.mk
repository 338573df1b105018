noinst_LIBRARIES += libformats.a
libformats_a_SOURCES = \
	daemon/formats/capture.c daemon/formats/capture.h \
	daemon/formats/dat.c daemon/formats/dat.h \
	daemon/formats/dat_parts.c daemon/formats/dat_parts.h \
	daemon/formats/dat_stream.c \
	daemon/formats/dat_v6.c \
	daemon/formats/dat_v7.c \
	daemon/formats/kernel_words.c daemon/formats/kernel_words.h \
	daemon/formats/layer.h \
	daemon/formats/layer_archive.c \
	daemon/formats/layer_deflate.c \
	daemon/formats/layer_utf16.c \
	daemon/formats/line.c daemon/formats/line.h \
	daemon/formats/line_task.c daemon/formats/line_task.h \
	daemon/formats/named_event.c daemon/formats/named_event.h \
	daemon/formats/perf_file.c daemon/formats/perf_file.h \
	daemon/formats/perf_format.h \
	daemon/formats/perf_index.c daemon/formats/perf_index.h \
	daemon/formats/perf_record.c daemon/formats/perf_record.h \
	daemon/formats/perf_unpack.c daemon/formats/perf_unpack.h \
	daemon/formats/perf_writer.c daemon/formats/perf_writer.h \
	daemon/formats/reword.c \
	daemon/formats/trace_unit.h \
	daemon/formats/track_events.c daemon/formats/track_events.h \
	daemon/formats/unpack.c daemon/formats/unpack.h
