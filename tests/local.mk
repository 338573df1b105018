include tests/trace/local.mk
include tests/fence/local.mk
include tests/etm/local.mk
include tests/kvm/local.mk
include tests/recorder/local.mk

test-tools: all $(check_PROGRAMS) $(EXTRA_PROGRAMS)
.PHONY: test-tools
