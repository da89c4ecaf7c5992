// SPDX-License-Identifier: GPL-2.0-only
/* Preloaded into a nested QEMU whose KVM runs on an emulated CPU.
 *
 * Emulated SVM leaves the type of an event in EXITINTINFO after delivering it. If the guest
 * then touches a device, recent KVM takes the event to be still under way and gives up, which
 * stops the guest for good. Nothing is pending, so entering again just repeats the access.
 * A real error of this kind comes back each time, and is passed on.
 */
#include <linux/kvm.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TRIES 16

static int gave_up_on_event(int vcpu)
{
	/* Each vCPU has a thread of its own. */
	static __thread const struct kvm_run *run = MAP_FAILED;

	if (run == MAP_FAILED)
		run = mmap(NULL, sizeof(*run), PROT_READ, MAP_SHARED, vcpu, 0);
	if (run == MAP_FAILED || run->exit_reason != KVM_EXIT_INTERNAL_ERROR ||
	    run->internal.suberror != KVM_INTERNAL_ERROR_DELIVERY_EV)
		return 0;
	fputs("netvet: entering the guest again after a stale event\n", stderr);
	return 1;
}

int ioctl(int fd, unsigned long request, ...)
{
	int result, tries = 0;
	va_list rest;
	void *argument;

	va_start(rest, request);
	argument = va_arg(rest, void *);
	va_end(rest);
	do
		result = syscall(SYS_ioctl, fd, request, argument);
	while (!result && request == KVM_RUN && ++tries < TRIES && gave_up_on_event(fd));
	return result;
}
