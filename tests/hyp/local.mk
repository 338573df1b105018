check_PROGRAMS += tests/hyp/test_live_model tests/hyp/test_android tests/hyp/test_parse
check_PROGRAMS += tests/hyp/test_hvc_sites
# Their stand-in for tracefs is served by the real opener.
EXTRA_tests_hyp_test_android_DEPENDENCIES = hyptraced-opener$(EXEEXT)
EXTRA_tests_hyp_standin_DEPENDENCIES = hyptraced-opener$(EXEEXT)
check_PROGRAMS += tests/hyp/json_speed tests/hyp/standin tests/hyp/test_ring_copy
