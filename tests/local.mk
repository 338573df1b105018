# An area adds what its fuzzers need beyond the libraries of replay and the client.
fuzz_libraries =

include tests/daemon/local.mk
include tests/hyp/local.mk
include tests/trace/local.mk
include tests/fence/local.mk
include tests/etm/local.mk
include tests/kvm/local.mk
include tests/sched/local.mk
include tests/recorder/local.mk
include tests/release/local.mk

test-tools: all $(check_PROGRAMS) $(EXTRA_PROGRAMS)

# The guest gets the workloads on its PATH.
install-test-tools: $(EXTRA_PROGRAMS)
	$(MKDIR_P) $(TOOLS_DIR)
	for tool in $(EXTRA_PROGRAMS); do cp $$tool $(TOOLS_DIR) || exit; done

.PHONY: test-tools install-test-tools

check-local: $(check_PROGRAMS) $(EXTRA_PROGRAMS)
	HYPTRACED_BUILD=$(abs_builddir) $(PYTHON) -B -m pytest -q $(srcdir)/tests $(PYTEST_FLAGS)

# For scripts/fuzz, in a build that was configured with the sanitizers.
fuzzer:
	$(CC) $(DEFS) $(AM_CPPFLAGS) -I$(srcdir)/client $(AM_CFLAGS) $(CFLAGS) -fsanitize=fuzzer \
		-o $(FUZZ_PROGRAM) $(FUZZ_SOURCE) $(fuzz_libraries) $(replay_libraries) $(client_libraries)
.PHONY: fuzzer
