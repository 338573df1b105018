check_PROGRAMS += tests/hyp/test_live_model tests/hyp/test_android
check_PROGRAMS += tests/hyp/json_speed
