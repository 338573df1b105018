#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "kernel/vm_name.h"

#include <cmocka.h>

#define SESSION "0::/user.slice/user-1000.slice/user@1000.service/app.slice/vte-1.scope\n"

/* @arguments are separated by "|". */
static const struct example {
	const char *arguments, *cgroups, *process, *thread, *name, *vmm;
	bool is_daemon;
} examples[] = {
	{ "/usr/bin/qemu-system-aarch64|-m|1G|-name|web|-S", SESSION, "", "", "web", "qemu" },
	{ "qemu-kvm|-name|guest=db,debug-threads=on", "", "", "", "db", "qemu" },
	{ "qemu-kvm|--name|process=p,guest=a,,b=c,debug-threads=on", "", "", "", "a,b=c", "qemu" },
	{ "/usr/bin/kvm|-id|104|-name|mail,debug-threads=on", "", "kvm", "", "mail", "qemu" },
	{ "qemu-kvm|-namespace|x|-name|debug-threads=on", SESSION, "", "", "qemu-42", "qemu" },
	{ "qemu-kvm|-name", "", "", "", "qemu-42", "qemu" },
	{ "", "0::/machine.slice/machine-qemu\\x2d12\\x2dci\\x2d7.scope/libvirt/emulator\n", "",
	  "CPU 3/KVM", "ci-7", "qemu" },
	{ "/firecracker|--id|fn-1|--api-sock|/run/x.sock", "", "", "", "fn-1", "firecracker" },
	{ "firecracker-v1.7|--id=fn-2", "", "", "", "fn-2", "firecracker" },
	{ "fc|--id|anonymous-instance", "3:cpu:/x\n0::/firecracker/fn-3\n", "fc", "fc_vcpu 0",
	  "fn-3", "firecracker" },
	{ "firecracker|--api-sock|/run/firecracker.socket", "", "", "", "firecracker-42",
	  "firecracker" },
	{ "cloud-hypervisor|--api-socket|/run/ch/build.sock", "", "", "", "build",
	  "cloud-hypervisor" },
	{ "cloud-hypervisor|--api-socket|path=/run/vm/kata9/clh-api.sock", "", "", "", "kata9",
	  "cloud-hypervisor" },
	{ "cloud-hypervisor|--api-socket|fd=3", "0::/system.slice/system-vm.slice/vm@dns.service\n",
	  "", "", "vm@dns", "cloud-hypervisor", true },
	{ "crosvm|run|--name|arc|-s|/run/a.sock", "", "", "", "arc", "crosvm" },
	{ "crosvm|run|--serial|x|-s|/run/termina/crosvm.sock", "", "", "", "termina", "crosvm" },
	{ "lkvm|run|--name|x", "0::/system.slice/sandbox.service\n", "lkvm", "", "sandbox", NULL,
	  true },
	{ "lkvm|run", "0::/system.slice/cron.service\n", "lkvm", "", "lkvm", NULL },
	{ "lkvm|run", SESSION, "lkvm", "kvm-vcpu-0", "lkvm", NULL },
	{ "", "", "", "", "vm-42", NULL },
};

static void vms_are_named_as_their_operators_name_them(void **state)
{
	for (const struct example *it = examples; it < examples + ARRAY_SIZE(examples); it++) {
		char arguments[256] = "";
		struct vm_clues clues = { arguments,  0,  it->cgroups,	it->process,
					  it->thread, 42, it->is_daemon };
		struct vm_name found;

		for (const char *at = it->arguments; *at; at++)
			arguments[clues.arguments_bytes++] = *at == '|' ? '\0' : *at;
		found = vm_name_from(&clues);
		assert_string_equal(found.name, it->name);
		assert_string_equal(found.vmm ?: "", it->vmm ?: "");
	}
}

static void a_long_name_is_cut(void **state)
{
	char arguments[5000] = "qemu\0-name";
	struct vm_clues clues = { arguments, sizeof(arguments) - 1, "", "", "", 1 };

	memset(arguments + 11, 'x', sizeof(arguments) - 12);
	assert_int_equal(strlen(vm_name_from(&clues).name), VM_NAME_BYTES - 1);
}

static void a_pod_is_found_under_either_cgroup_driver(void **state)
{
	const char *const cgroups[] = {
		"/kubepods/burstable/pod6a1d3f0e-2b7c-4c55-9d1e-0f3a5b7c9e11/4be1",
		"/kubepods.slice/kubepods-burstable.slice/"
		"kubepods-burstable-pod6a1d3f0e_2b7c_4c55_9d1e_0f3a5b7c9e11.slice/crio-4be1.scope",
	};
	char pod[UUID_BYTES];

	for (size_t i = 0; i < ARRAY_SIZE(cgroups); i++) {
		pod_from_cgroup(pod, cgroups[i]);
		assert_string_equal(pod, "6a1d3f0e-2b7c-4c55-9d1e-0f3a5b7c9e11");
	}
	pod_from_cgroup(pod, "/system.slice/podman.service");
	assert_string_equal(pod, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(vms_are_named_as_their_operators_name_them),
		cmocka_unit_test(a_long_name_is_cut),
		cmocka_unit_test(a_pod_is_found_under_either_cgroup_driver),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
