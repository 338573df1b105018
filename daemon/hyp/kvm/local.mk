noinst_LIBRARIES += libkvm.a
libkvm_a_SOURCES =
