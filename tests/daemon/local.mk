check_PROGRAMS += tests/daemon/test_base tests/daemon/test_duty tests/daemon/test_rule_state
