EXTRA_PROGRAMS += tests/kvm/vmload
tests_kvm_vmload_SOURCES = tests/kvm/vmload.c tests/kvm/vmload.h tests/kvm/vmload_guest.c
tests_kvm_vmload_LDADD =

EXTRA_PROGRAMS += tests/kvm/attach
tests_kvm_attach_LDADD = libkernel.a libcore.a libcommon.a $(EVENT_LIBS) $(SYSTEMD_LIBS)

check_PROGRAMS += tests/kvm/test_account tests/kvm/test_name tests/kvm/test_opener

check_PROGRAMS += tests/kvm/test_significance
tests_kvm_test_significance_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/client
tests_kvm_test_significance_LDADD = libclient.a $(CMOCKA_LIBS) -lm
check_PROGRAMS += tests/kvm/test_account tests/kvm/test_name tests/kvm/test_opener
