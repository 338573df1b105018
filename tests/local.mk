test-tools: all $(check_PROGRAMS) $(EXTRA_PROGRAMS)
.PHONY: test-tools
