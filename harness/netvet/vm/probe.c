// SPDX-License-Identifier: GPL-2.0-only
/* A QEMU plugin that notes which of some instructions of the guest's kernel run.
 *
 *   -plugin probe.so,watch=FILE
 *
 * FILE is shared with netvet while the guest runs. It holds the address at which the kernel's
 * code starts, a count, that many addresses in rising order, and a byte for each address. The
 * byte is set whenever the instruction there runs. Other instructions cost nothing once they
 * are translated.
 */
#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Few distributions ship qemu-plugin.h. These are the same from QEMU 4.2 to 10. */
struct block;
struct instruction;
size_t qemu_plugin_tb_n_insns(const struct block *);
struct instruction *qemu_plugin_tb_get_insn(const struct block *, size_t index);
uint64_t qemu_plugin_insn_vaddr(const struct instruction *);
size_t qemu_plugin_insn_size(const struct instruction *);
void *qemu_plugin_insn_haddr(const struct instruction *);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t, struct block *));
void qemu_plugin_register_vcpu_insn_exec_cb(struct instruction *, void (*)(unsigned, void *),
					    int flags, void *data);

int qemu_plugin_version = API_VERSION;

static struct {
	uint64_t text, count, addresses[];
} *watchlist;
static volatile uint8_t *marks;
/* Host address less guest address, for the code of the kernel that QEMU booted. */
static uintptr_t outer_offset;

static void ran(unsigned cpu, void *mark)
{
	/* Writing each time would have the host's CPUs fight over the line. */
	if (!*(volatile uint8_t *)mark)
		*(volatile uint8_t *)mark = 1;
}

static size_t first_at_or_after(uint64_t address)
{
	size_t low = 0, high = watchlist->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (watchlist->addresses[middle] < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void translated(uint64_t id, struct block *block)
{
	struct instruction *first = qemu_plugin_tb_get_insn(block, 0);
	uint64_t start = qemu_plugin_insn_vaddr(first);
	uintptr_t offset;
	size_t next;

	if (start < watchlist->text)
		return;
	/* A nested guest's kernel has the same addresses, but lies elsewhere in QEMU's memory. */
	offset = (uintptr_t)qemu_plugin_insn_haddr(first) - start;
	if (!outer_offset)
		outer_offset = offset;
	if (offset != outer_offset)
		return;

	next = first_at_or_after(start);
	for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
		struct instruction *insn = qemu_plugin_tb_get_insn(block, i);
		uint64_t end = qemu_plugin_insn_vaddr(insn) + qemu_plugin_insn_size(insn);

		/* Not only its first byte: the kernel rewrites some instructions as it boots. */
		for (; next < watchlist->count && watchlist->addresses[next] < end; next++)
			qemu_plugin_register_vcpu_insn_exec_cb(insn, ran, 0, (void *)&marks[next]);
	}
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	struct stat file;
	int fd;

	if (argc != 1 || strncmp(argv[0], "watch=", 6))
		return 1;
	fd = open(argv[0] + 6, O_RDWR | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &file))
		return 1;
	watchlist = mmap(NULL, file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (watchlist == MAP_FAILED)
		return 1;
	marks = (uint8_t *)&watchlist->addresses[watchlist->count];
	qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
	return 0;
}
