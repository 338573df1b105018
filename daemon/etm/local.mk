noinst_LIBRARIES += libetm.a
libetm_a_SOURCES = \
	daemon/etm/branch_stacks.c daemon/etm/branch_stacks.h \
	daemon/etm/burst_thread.c daemon/etm/burst_thread.h \
	daemon/etm/bursts.c \
	daemon/etm/capture.c daemon/etm/capture.h \
	daemon/etm/channel.c daemon/etm/channel.h \
	daemon/etm/code_files.c daemon/etm/code_files.h \
	daemon/etm/collector.c daemon/etm/collector.h \
	daemon/etm/cpu_state.c daemon/etm/cpu_state.h \
	daemon/etm/decode_aux.c \
	daemon/etm/decoder_link.c daemon/etm/decoder_link.h \
	daemon/etm/fields.c \
	daemon/etm/functions_call.c \
	daemon/etm/group.c daemon/etm/group.h \
	daemon/etm/machine.c daemon/etm/machine.h \
	daemon/etm/methods.c daemon/etm/methods.h \
	daemon/etm/model.c daemon/etm/model.h \
	daemon/etm/naming.c daemon/etm/naming.h \
	daemon/etm/perf_session.c daemon/etm/perf_session.h \
	daemon/etm/proc_maps.c daemon/etm/proc_maps.h \
	daemon/etm/profile_call.c \
	daemon/etm/protocol.h \
	daemon/etm/reading.h \
	daemon/etm/record_call.c \
	daemon/etm/recording.c daemon/etm/recording.h \
	daemon/etm/replaying.c \
	daemon/etm/report.c daemon/etm/report.h \
	daemon/etm/settings.c daemon/etm/settings.h \
	daemon/etm/span_kinds.h \
	daemon/etm/split_windows.c daemon/etm/split_windows.h \
	daemon/etm/state.h \
	daemon/etm/stores.c \
	daemon/etm/symbolizer.c daemon/etm/symbolizer.h \
	daemon/etm/tracking.c daemon/etm/tracking.h \
	daemon/etm/verdict.c \
	daemon/etm/window.h
