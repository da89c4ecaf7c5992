// SPDX-License-Identifier: GPL-2.0-only
/* A QEMU plugin that notes which of some instructions of the guest's kernel run.
 *
 *   -plugin probe.so,watch=FILE[,blocks=LOG]
 *
 * FILE is shared with netvet while the guest runs. It holds the address at which the kernel's
 * code starts, a count, a pause, an epoch, that many addresses in rising order, and a byte for each
 * address. A CPU sets its bit in the byte whenever it runs the instruction there. Other instructions
 * cost nothing once they are translated.
 *
 * LOG gets the start and the end of every block of the kernel's that runs, once in each epoch.
 *
 * netvet sets the pause to the number of an address, from 1, with a CPU's above the 32nd bit. When
 * that CPU next gets there, it waits until the others are idle, or for LONGEST_PAUSE_MS. The pause
 * reads PAUSING meanwhile, and then 0.
 */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "qemu_plugin.h"

#define PAUSING UINT64_MAX
#define SHORTEST_PAUSE_MS 3
#define LONGEST_PAUSE_MS 150

static struct {
	uint64_t text, count;
	_Atomic uint64_t pause, epoch;
	uint64_t addresses[];
} *watchlist;
static volatile uint8_t *marks;
/* Host address less guest address, for the code of the kernel that QEMU booted. */
static uintptr_t outer_offset;

static int blocks = -1;

struct stretch {
	uint64_t edges[2], epoch;
};

/* A bit for each CPU. */
static _Atomic uint64_t busy;

static void works(uint64_t id, unsigned cpu)
{
	busy |= 1ULL << cpu;
}

static void rests(uint64_t id, unsigned cpu)
{
	busy &= ~(1ULL << cpu);
}

static void hold(unsigned cpu)
{
	for (int ms = 0, quiet = 0; ms < LONGEST_PAUSE_MS && quiet < SHORTEST_PAUSE_MS; ms++) {
		usleep(1000);
		quiet = busy & ~(1ULL << cpu) ? 0 : quiet + 1;
	}
	watchlist->pause = 0;
}

static void ran(unsigned cpu, void *mark)
{
	uint64_t number = ((uint8_t *)mark - marks + 1) | (uint64_t)cpu << 32;
	uint8_t bit = 1 << cpu % 8;

	/* Writing each time would have the host's CPUs fight over the line. */
	if (!(*(volatile uint8_t *)mark & bit))
		*(volatile uint8_t *)mark |= bit;
	if (watchlist->pause == number &&
	    atomic_compare_exchange_strong(&watchlist->pause, &number, PAUSING))
		hold(cpu);
}

static void block_ran(unsigned cpu, void *data)
{
	struct stretch *stretch = data;

	if (stretch->epoch == watchlist->epoch)
		return;
	stretch->epoch = watchlist->epoch;
	if (write(blocks, stretch->edges, sizeof(stretch->edges)) < 0)
		abort();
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
	uint64_t start = qemu_plugin_insn_vaddr(first), end = start;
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

		end = qemu_plugin_insn_vaddr(insn) + qemu_plugin_insn_size(insn);
		/* Not only its first byte: the kernel rewrites some instructions as it boots. */
		for (; next < watchlist->count && watchlist->addresses[next] < end; next++)
			qemu_plugin_register_vcpu_insn_exec_cb(insn, ran, 0, (void *)&marks[next]);
	}
	if (blocks >= 0) {
		struct stretch *stretch = malloc(sizeof(*stretch));

		*stretch = (struct stretch){ { start, end } };
		qemu_plugin_register_vcpu_tb_exec_cb(block, block_ran, 0, stretch);
	}
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	struct stat file;
	int fd;

	if (!argc || strncmp(argv[0], "watch=", 6))
		return 1;
	if (argc > 1 && (blocks = open(argv[1] + strlen("blocks="), O_WRONLY | O_APPEND | O_CLOEXEC)) < 0)
		return 1;
	fd = open(argv[0] + 6, O_RDWR | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &file))
		return 1;
	watchlist = mmap(NULL, file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (watchlist == MAP_FAILED)
		return 1;
	marks = (uint8_t *)&watchlist->addresses[watchlist->count];
	qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
	qemu_plugin_register_vcpu_init_cb(id, works);
	qemu_plugin_register_vcpu_resume_cb(id, works);
	qemu_plugin_register_vcpu_idle_cb(id, rests);
	return 0;
}
