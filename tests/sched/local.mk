check_PROGRAMS += tests/sched/test_activity
