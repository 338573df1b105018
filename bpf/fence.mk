bpf_objects += bpf/fence.bpf.o
bpf_headers += bpf/fence_record.h bpf/fence_kernel.h bpf/fence_display.h
