noinst_LIBRARIES += libkernel.a
libkernel_a_SOURCES = \
	daemon/kernel/binding.c daemon/kernel/binding.h \
	daemon/kernel/bpf_maps.c daemon/kernel/bpf_maps.h \
	daemon/kernel/event.c daemon/kernel/event.h \
	daemon/kernel/heap.h \
	daemon/kernel/held.c daemon/kernel/held.h \
	daemon/kernel/instance.c daemon/kernel/instance.h \
	daemon/kernel/instance_plans.c \
	daemon/kernel/merge.c daemon/kernel/merge.h \
	daemon/kernel/opener.c daemon/kernel/opener.h \
	daemon/kernel/opener_bpf.c daemon/kernel/opener_bpf.h \
	daemon/kernel/opener_bpf_wire.h \
	daemon/kernel/opener_etm.h \
	daemon/kernel/opener_tracefs.h \
	daemon/kernel/opener_wire.h \
	daemon/kernel/page.c daemon/kernel/page.h \
	daemon/kernel/pattern.c daemon/kernel/pattern.h \
	daemon/kernel/proc.c daemon/kernel/proc.h \
	daemon/kernel/queue.c daemon/kernel/queue.h \
	daemon/kernel/recorded.c daemon/kernel/recorded.h \
	daemon/kernel/ring.c daemon/kernel/ring.h \
	daemon/kernel/source.c daemon/kernel/source.h \
	daemon/kernel/symbols.c daemon/kernel/symbols.h \
	daemon/kernel/tasks.c daemon/kernel/tasks.h \
	daemon/kernel/vm_name.c daemon/kernel/vm_name.h
