// SPDX-License-Identifier: GPL-2.0-only
/* A QEMU plugin that counts how often each instruction runs, in a guest with one CPU.
 *
 *   -plugin meter.so,log=FILE,on=ADDRESS,off=ADDRESS
 *
 * It counts from when the CPU passes the first address until it passes the second. It then appends
 * an address and a count to FILE for each instruction that ran.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "qemu_plugin.h"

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
static bool counting;
static struct counter *counted, *latest;

static void ran(unsigned cpu, void *data)
{
	struct counter *counter = data;

	if (!counting)
		return;
	if (!counter->times++) {
		counter->next = counted;
		counted = counter;
	}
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
	for (; counted; counted = counted->next) {
		for (size_t i = 0; i < counted->length; i++) {
			uint64_t record[] = { counted->addresses[i], counted->times };

			fwrite(record, sizeof(record), 1, log_file);
		}
		counted->times = 0;
	}
	fflush(log_file);
}

static void translated(uint64_t id, struct block *block)
{
	size_t length = qemu_plugin_tb_n_insns(block);
	struct counter *counter = calloc(1, sizeof(*counter) + length * sizeof(uint64_t));

	counter->length = length;
	for (size_t i = 0; i < length; i++)
		counter->addresses[i] = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(block, i));
	if (counter->addresses[0] == on)
		qemu_plugin_register_vcpu_tb_exec_cb(block, start, 0, NULL);
	else if (counter->addresses[0] == off)
		qemu_plugin_register_vcpu_tb_exec_cb(block, stop, 0, NULL);
	else
		qemu_plugin_register_vcpu_tb_exec_cb(block, ran, 0, counter);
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
	}
	qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
	return !log_file;
}
