check_PROGRAMS += tests/daemon/test_base tests/daemon/test_duty tests/daemon/test_rule_state

EXTRA_PROGRAMS += tests/daemon/ask
tests_daemon_ask_LDADD = $(daemon_libraries) $(daemon_system_libraries)
