noinst_LIBRARIES += libkvm.a
libkvm_a_SOURCES = \
	daemon/hyp/kvm/el2.c daemon/hyp/kvm/el2.h \
	daemon/hyp/kvm/events.c daemon/hyp/kvm/events.h \
	daemon/hyp/kvm/exit_times.c daemon/hyp/kvm/exit_times.h \
	daemon/hyp/kvm/fields.c \
	daemon/hyp/kvm/figures.c daemon/hyp/kvm/figures.h \
	daemon/hyp/kvm/kvm.c daemon/hyp/kvm/kvm.h \
	daemon/hyp/kvm/live.c daemon/hyp/kvm/live.h \
	daemon/hyp/kvm/model.c daemon/hyp/kvm/model.h \
	daemon/hyp/kvm/name.c daemon/hyp/kvm/name.h \
	daemon/hyp/kvm/reasons.c daemon/hyp/kvm/reasons.h \
	daemon/hyp/kvm/report.c daemon/hyp/kvm/report.h \
	daemon/hyp/kvm/sample.c \
	daemon/hyp/kvm/slots.c daemon/hyp/kvm/slots.h \
	daemon/hyp/kvm/stamps.c daemon/hyp/kvm/stamps.h
