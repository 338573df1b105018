check_PROGRAMS += tests/hyp/test_live_model tests/hyp/test_android tests/hyp/test_parse
check_PROGRAMS += tests/hyp/json_speed tests/hyp/standin
check_PROGRAMS += tests/hyp/test_hvc_sites
