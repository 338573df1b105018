client_sources += client/kvm/vms.c client/kvm/vms.h
