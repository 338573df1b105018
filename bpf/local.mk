# bpf/NAME.bpf.c is embedded in the opener, as the object NAME.
bpf_objects = bpf/fence.bpf.o bpf/hyp.bpf.o bpf/kvm.bpf.o bpf/sched.bpf.o
bpf_headers = bpf/kernel.h bpf/shared.h \
	bpf/fence_record.h bpf/fence_kernel.h bpf/fence_display.h \
	bpf/fence_pending.h bpf/fence_search.h bpf/fence_search_drm.h \
	bpf/hyp_shared.h \
	bpf/kvm_account.h bpf/kvm_shared.h \
	bpf/sched_maps.h bpf/sched_shared.h bpf/sched_state.h

# v3 has the atomic operations, which both architectures compile from Linux 5.18 on.
bpf_flags = -target bpf -mcpu=v3 -std=gnu11 -O2 -g -ffreestanding -fno-stack-protector \
	-fdebug-prefix-map=$(abs_top_builddir)=. -Wall $(WERROR) \
	-D__TARGET_ARCH_$(BPF_ARCH) -I$(srcdir)/bpf $(LIBBPF_CFLAGS)

$(bpf_objects): %.o: %.c $(bpf_headers)
	$(AM_V_GEN)$(MKDIR_P) bpf && $(CLANG) $(bpf_flags) -c $< -o $@

bpf/objects.c: bpf/embed $(bpf_objects) Makefile
	$(AM_V_GEN)$(SHELL) $(srcdir)/bpf/embed $(bpf_objects) >$@.partial && mv $@.partial $@

EXTRA_DIST += bpf/embed $(bpf_objects:.o=.c) $(bpf_headers)
CLEANFILES += bpf/objects.c $(bpf_objects)

# It reads the kernel's code, so it is kept from the list that the daemon may choose from.
bpf/hypercalls.bpf.o: bpf/hypercalls.bpf.c bpf/hypercalls_shared.h bpf/kernel.h
	$(AM_V_GEN)$(MKDIR_P) bpf && $(CLANG) $(bpf_flags) -c $< -o $@

bpf/own_objects.c: bpf/embed bpf/hypercalls.bpf.o Makefile
	$(AM_V_GEN)ARRAY=own_objects $(SHELL) $(srcdir)/bpf/embed bpf/hypercalls.bpf.o >$@.partial && \
		mv $@.partial $@

EXTRA_DIST += bpf/hypercalls.bpf.c bpf/hypercalls_shared.h
CLEANFILES += bpf/own_objects.c bpf/hypercalls.bpf.o
