// SPDX-License-Identifier: GPL-2.0-only
/* @xdp DEVICE drop|pass
 * @xdp DEVICE redirect TARGET
 *
 * Count packets in driver-mode XDP for as long as this runs, and answer any
 * order with the count. "attach DEVICE" puts the program on a second device
 * until "detach". The program is given as instructions, so no clang is needed.
 */
#include <net/if.h>
#include <linux/bpf.h>
#include <linux/if_link.h>
#include <sys/syscall.h>

#include "guest.h"

static int bpf(enum bpf_cmd command, union bpf_attr *attr, const char *what)
{
	int result = syscall(SYS_bpf, command, attr, sizeof(*attr));

	if (result < 0)
		err(1, "%s", what);
	memset(attr, 0, sizeof(*attr));
	return result;
}

static int load(union bpf_attr *attr, int map, int action, int target)
{
	struct bpf_insn program[] = {
		/* r1 = &counter */
		{ BPF_LD | BPF_DW | BPF_IMM, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, 0, map },
		{},
		/* *r1 += 1, atomically */
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_2, 0, 0, 1 },
		{ BPF_STX | BPF_DW | BPF_ATOMIC, BPF_REG_1, BPF_REG_2, 0, BPF_ADD },
		/* return target ? bpf_redirect(target, 0) : action */
		{ BPF_ALU64 | BPF_MOV | BPF_K, target ? BPF_REG_1 : BPF_REG_0, 0, 0, target ?: action },
		{ BPF_JMP | BPF_EXIT },
		{ BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_redirect },
		{ BPF_JMP | BPF_EXIT },
	};
	int length = ARRAY_SIZE(program);

	if (target)
		program[length - 3] = (struct bpf_insn){ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_2 };

	attr->prog_type = BPF_PROG_TYPE_XDP;
	attr->expected_attach_type = BPF_XDP;
	attr->insns = (uintptr_t)program;
	attr->insn_cnt = target ? length : length - 2;
	attr->license = (uintptr_t)"GPL";
	return bpf(BPF_PROG_LOAD, attr, "load the program");
}

static int attach(union bpf_attr *attr, int program, const char *device)
{
	attr->link_create.prog_fd = program;
	attr->link_create.target_ifindex = if_nametoindex(device);
	attr->link_create.attach_type = BPF_XDP;
	attr->link_create.flags = XDP_FLAGS_DRV_MODE;
	return bpf(BPF_LINK_CREATE, attr, "attach in driver mode");
}

int tool_xdp(int argc, char **argv)
{
	static union bpf_attr attr;
	unsigned long long packets;
	uint32_t key = 0;
	int map, program, second = -1;
	char order[64], device[sizeof(order)];

	attr.map_type = BPF_MAP_TYPE_ARRAY;
	attr.key_size = sizeof(key);
	attr.value_size = sizeof(packets);
	attr.max_entries = 1;
	map = bpf(BPF_MAP_CREATE, &attr, "create the counter");
	program = load(&attr, map, strcmp(argv[2], "drop") ? XDP_PASS : XDP_DROP,
		       argc > 3 ? if_nametoindex(argv[3]) : 0);
	attach(&attr, program, argv[1]);

	while (fgets(order, sizeof(order), stdin)) {
		if (sscanf(order, "attach %s", device) == 1)
			second = attach(&attr, program, device);
		else if (!strcmp(order, "detach\n") && close(second))
			err(1, "detach");

		attr.map_fd = map;
		attr.key = (uintptr_t)&key;
		attr.value = (uintptr_t)&packets;
		bpf(BPF_MAP_LOOKUP_ELEM, &attr, "read the counter");
		report_count(packets);
	}
	return 0;
}
