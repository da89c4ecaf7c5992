/* SPDX-License-Identifier: GPL-2.0-only */
/* Few distributions ship qemu-plugin.h. These are the same from QEMU 4.2 to 10. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct block;
struct instruction;
size_t qemu_plugin_tb_n_insns(const struct block *);
struct instruction *qemu_plugin_tb_get_insn(const struct block *, size_t index);
uint64_t qemu_plugin_insn_vaddr(const struct instruction *);
size_t qemu_plugin_insn_size(const struct instruction *);
void *qemu_plugin_insn_haddr(const struct instruction *);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t, struct block *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct block *, void (*)(unsigned, void *),
					  int flags, void *data);
void qemu_plugin_register_vcpu_insn_exec_cb(struct instruction *, void (*)(unsigned, void *),
					    int flags, void *data);
void qemu_plugin_register_vcpu_mem_cb(struct instruction *,
				      void (*)(unsigned, uint32_t info, uint64_t address, void *),
				      int flags, int reads_and_writes, void *data);
bool qemu_plugin_mem_is_store(uint32_t info);
void qemu_plugin_register_vcpu_init_cb(uint64_t id, void (*)(uint64_t, unsigned cpu));
void qemu_plugin_register_vcpu_idle_cb(uint64_t id, void (*)(uint64_t, unsigned cpu));
void qemu_plugin_register_vcpu_resume_cb(uint64_t id, void (*)(uint64_t, unsigned cpu));

int qemu_plugin_version = API_VERSION;
