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
hyptraced_decoder_LDADD = libetm.a libprofile.a libcore.a libcommon.a $(OPENCSD_LIBS) $(DW_LIBS) \
	$(ELF_LIBS) $(SYSTEMD_LIBS) -lstdc++

templated += systemd/hyptraced-decoder@.service
systemdunit_DATA += systemd/hyptraced-decoder@.service
dist_systemdunit_DATA += systemd/hyptraced-decoder.socket
