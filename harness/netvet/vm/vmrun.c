// SPDX-License-Identifier: GPL-2.0-only
/* A QEMU plugin that keeps emulated SVM from giving a nested guest one interrupt twice.
 *
 * VMRUN delivers the interrupt that KVM injects, but leaves it noted as the CPU's next exception.
 * If the CPU is then called out of its loop, as by the monitor's `stop` or by another thread at an
 * unlucky moment, it gets the interrupt again, even with interrupts off. The nested kernel then
 * waits for a lock that it holds itself.
 *
 * QEMU drops the note whenever it serves a request. So each VMRUN comes with the request to look
 * at the APIC again, which changes nothing else.
 */
#include <string.h>

#include "qemu_plugin.h"

#define PAGE_SIZE 4096
#define POLL_THE_APIC 0x10

/* These are QEMU's own, which it exports for its modules. The lock was renamed in 9.0. */
#define IF_EXPORTED __attribute__((weak))
IF_EXPORTED void *qemu_get_cpu(int index);
IF_EXPORTED void cpu_interrupt(void *cpu, int request);
IF_EXPORTED void qemu_mutex_lock_iothread_impl(const char *file, int line);
IF_EXPORTED void qemu_mutex_unlock_iothread(void);
IF_EXPORTED void bql_lock_impl(const char *file, int line);
IF_EXPORTED void bql_unlock(void);

static void (*lock)(const char *file, int line), (*unlock)(void);

static void entering(unsigned cpu, void *unused)
{
	lock("vmrun.c", __LINE__);
	cpu_interrupt(qemu_get_cpu(cpu), POLL_THE_APIC);
	unlock();
}

static void translated(uint64_t id, struct block *block)
{
	static const uint8_t vmrun[] = { 0x0f, 0x01, 0xd8 };
	/* VMRUN ends its block. */
	struct instruction *last = qemu_plugin_tb_get_insn(block, qemu_plugin_tb_n_insns(block) - 1);
	size_t in_page = PAGE_SIZE - qemu_plugin_insn_vaddr(last) % PAGE_SIZE;
	const void *code = qemu_plugin_insn_haddr(last);

	if (code && qemu_plugin_insn_size(last) == sizeof(vmrun) &&
	    !memcmp(code, vmrun, in_page < sizeof(vmrun) ? in_page : sizeof(vmrun)))
		qemu_plugin_register_vcpu_insn_exec_cb(last, entering, 0, NULL);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	lock = bql_lock_impl ?: qemu_mutex_lock_iothread_impl;
	unlock = bql_unlock ?: qemu_mutex_unlock_iothread;
	if (!lock || !unlock || !qemu_get_cpu || !cpu_interrupt)
		return 1;
	qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
	return 0;
}
