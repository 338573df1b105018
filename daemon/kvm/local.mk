noinst_LIBRARIES += libkvm.a
libkvm_a_SOURCES = \
	daemon/kvm/collector.c daemon/kvm/collector.h \
	daemon/kvm/culprits.c daemon/kvm/culprits.h \
	daemon/kvm/events.c daemon/kvm/events.h \
	daemon/kvm/exit_times.c daemon/kvm/exit_times.h \
	daemon/kvm/fields.c \
	daemon/kvm/figures.c daemon/kvm/figures.h \
	daemon/kvm/live.c daemon/kvm/live.h \
	daemon/kvm/losses.c daemon/kvm/losses.h \
	daemon/kvm/model.c daemon/kvm/model.h \
	daemon/kvm/reasons.c daemon/kvm/reasons.h \
	daemon/kvm/report.c daemon/kvm/report.h \
	daemon/kvm/sample.c \
	daemon/kvm/slots.c daemon/kvm/slots.h \
	daemon/kvm/span_kinds.h \
	daemon/kvm/traced.c daemon/kvm/traced.h \
	daemon/kvm/vmm_proc.c daemon/kvm/vmm_proc.h \
	daemon/kvm/whole.c daemon/kvm/whole.h
