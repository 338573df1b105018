noinst_LIBRARIES += libetm.a
libetm_a_SOURCES = \
	daemon/etm/collector.c daemon/etm/collector.h \
	daemon/etm/build_id.c daemon/etm/build_id.h \
	daemon/etm/bursts.c \
	daemon/etm/capture.c daemon/etm/capture.h \
	daemon/etm/census.c daemon/etm/census.h \
	daemon/etm/channel.c daemon/etm/channel.h \
	daemon/etm/cut.c daemon/etm/cut.h \
	daemon/etm/decoder_link.c daemon/etm/decoder_link.h \
	daemon/etm/exchange.c daemon/etm/exchange.h \
	daemon/etm/fields.c \
	daemon/etm/formats.c daemon/etm/formats.h \
	daemon/etm/group.c daemon/etm/group.h \
	daemon/etm/image.c daemon/etm/image.h \
	daemon/etm/lane.c daemon/etm/lane.h \
	daemon/etm/library.c daemon/etm/library.h \
	daemon/etm/machine.c daemon/etm/machine.h \
	daemon/etm/methods.c daemon/etm/methods.h \
	daemon/etm/model.c daemon/etm/model.h \
	daemon/etm/order.h \
	daemon/etm/perf_file.c daemon/etm/perf_file.h \
	daemon/etm/perf_format.h \
	daemon/etm/perf_index.c daemon/etm/perf_index.h \
	daemon/etm/perf_record.c daemon/etm/perf_record.h \
	daemon/etm/perf_writer.c daemon/etm/perf_writer.h \
	daemon/etm/profile_call.c \
	daemon/etm/protocol.h \
	daemon/etm/publish.c \
	daemon/etm/reading.h \
	daemon/etm/record_call.c \
	daemon/etm/recording.c daemon/etm/recording.h \
	daemon/etm/replaying.c \
	daemon/etm/report.c daemon/etm/report.h \
	daemon/etm/rig.c daemon/etm/rig.h \
	daemon/etm/settings.c daemon/etm/settings.h \
	daemon/etm/spaces.c daemon/etm/spaces.h \
	daemon/etm/spool.c daemon/etm/spool.h \
	daemon/etm/state.h \
	daemon/etm/store.c daemon/etm/store.h \
	daemon/etm/verdict.c \
	daemon/etm/window.h \
	daemon/etm/worker.c daemon/etm/worker.h

# The only program that links libopencsd and libdw.
pkglibexec_PROGRAMS += hyptraced-decoder
hyptraced_decoder_SOURCES = \
	daemon/programs/decoder/a64.h \
	daemon/programs/decoder/binary.c daemon/programs/decoder/binary.h \
	daemon/programs/decoder/confine.c daemon/programs/decoder/confine.h \
	daemon/programs/decoder/flow.c daemon/programs/decoder/flow.h \
	daemon/programs/decoder/main.c \
	daemon/programs/decoder/quick.c daemon/programs/decoder/quick.h \
	daemon/programs/decoder/regions.c daemon/programs/decoder/regions.h \
	daemon/programs/decoder/run.c daemon/programs/decoder/run.h \
	daemon/programs/decoder/symbols.c daemon/programs/decoder/symbols.h \
	daemon/programs/decoder/tally.c daemon/programs/decoder/tally.h \
	daemon/programs/decoder/tree.c daemon/programs/decoder/tree.h
hyptraced_decoder_LDADD = libetm.a libbase.a $(OPENCSD_LIBS) $(DW_LIBS) $(ELF_LIBS) $(SYSTEMD_LIBS)

templated += systemd/hyptraced-decoder@.service
systemdunit_DATA += systemd/hyptraced-decoder@.service
dist_systemdunit_DATA += systemd/hyptraced-decoder.socket
