bpf_objects += bpf/fence.bpf.o
