// SPDX-License-Identifier: GPL-2.0-only
/* A QEMU plugin that counts how often each instruction runs, in a guest with one CPU.
 *
 *   -plugin meter.so,log=FILE,on=ADDRESS,off=ADDRESS[,transfers=on]
 *
 * It counts from when the CPU passes the first address until it passes the second. It then appends
 * an address and a count to FILE for each instruction that ran.
 *
 * With transfers, there may be several CPUs, and an instruction counts only when it touches a cache
 * line of the kernel's that another CPU has written and none has touched since.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "qemu_plugin.h"

#define LINE_BYTES 64
#define LINES (1 << 23)
#define KERNEL (1ULL << 63)
/* From here on, each CPU has its own APIC at one address. */
#define FIXMAP 0xffffffffff000000
#define READS_AND_WRITES 3
#define PAGE_BYTES 4096
#define LONGEST_INSTRUCTION 15

struct counter {
	struct counter *next;
	uint64_t times;
	size_t length;
	uint64_t addresses[];
};

static FILE *log_file;
static uint64_t on, off;
static _Atomic bool counting;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* By a hash of the line's address: that address plus its writer's number from 1, or nothing. */
static _Atomic uint64_t *written;
static struct counter *counted, *latest;

static void count(struct counter *counter)
{
	if (!counter->times++) {
		counter->next = counted;
		counted = counter;
	}
}

static void touched(unsigned cpu, uint32_t info, uint64_t address, void *counter)
{
	uint64_t line = address & -LINE_BYTES, before;
	_Atomic uint64_t *state;
	bool moves;

	if (!counting || address < KERNEL || address >= FIXMAP)
		return;
	state = &written[(line * 0x9e3779b97f4a7c15 >> 32) % LINES];
	before = *state;
	moves = (before & -LINE_BYTES) == line && before != line + cpu + 1;
	if (qemu_plugin_mem_is_store(info)) {
		if (before != line + cpu + 1)
			*state = line + cpu + 1;
	} else if (moves) {
		*state = 0;
	}
	if (moves) {
		pthread_mutex_lock(&lock);
		count(counter);
		pthread_mutex_unlock(&lock);
	}
}

static void ran(unsigned cpu, void *data)
{
	struct counter *counter = data;

	if (!counting)
		return;
	count(counter);
	/* QEMU leaves an instruction that crosses a page to the next block, yet lists it in both. */
	if (latest && latest->length > 1 && ~counter->addresses[0] % PAGE_BYTES < LONGEST_INSTRUCTION &&
	    latest->addresses[latest->length - 1] == counter->addresses[0])
		latest->length--;
	latest = counter;
}

static void start(unsigned cpu, void *data)
{
	counting = true;
}

static void stop(unsigned cpu, void *data)
{
	counting = false;
	pthread_mutex_lock(&lock);
	for (; counted; counted = counted->next) {
		for (size_t i = 0; i < counted->length; i++) {
			uint64_t record[] = { counted->addresses[i], counted->times };

			fwrite(record, sizeof(record), 1, log_file);
		}
		counted->times = 0;
	}
	fflush(log_file);
	pthread_mutex_unlock(&lock);
}

static struct counter *counter_for(struct block *block, size_t first, size_t length)
{
	struct counter *counter = calloc(1, sizeof(*counter) + length * sizeof(uint64_t));

	counter->length = length;
	for (size_t i = 0; i < length; i++)
		counter->addresses[i] = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(block, first + i));
	return counter;
}

static void translated(uint64_t id, struct block *block)
{
	uint64_t address = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(block, 0));
	size_t length = qemu_plugin_tb_n_insns(block);

	if (address == on || address == off)
		qemu_plugin_register_vcpu_tb_exec_cb(block, address == on ? start : stop, 0, NULL);
	else if (!written)
		qemu_plugin_register_vcpu_tb_exec_cb(block, ran, 0, counter_for(block, 0, length));
	else if (address >= KERNEL)
		for (size_t i = 0; i < length; i++)
			qemu_plugin_register_vcpu_mem_cb(qemu_plugin_tb_get_insn(block, i), touched, 0,
							 READS_AND_WRITES, counter_for(block, i, 1));
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	for (int i = 0; i < argc; i++) {
		if (!strncmp(argv[i], "log=", 4))
			log_file = fopen(argv[i] + 4, "ae");
		else if (!strncmp(argv[i], "on=", 3))
			on = strtoull(argv[i] + 3, NULL, 0);
		else if (!strncmp(argv[i], "off=", 4))
			off = strtoull(argv[i] + 4, NULL, 0);
		else if (!strcmp(argv[i], "transfers=on"))
			written = calloc(LINES, sizeof(*written));
	}
	qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
	return !log_file;
}
