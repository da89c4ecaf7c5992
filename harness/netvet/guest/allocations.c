// SPDX-License-Identifier: GPL-2.0-only
/* @allocations: the lines of /proc/allocinfo that count something, once the kernel has freed all
 * that it is going to. The first call starts the counting. It sleeps for seconds, which a counted
 * guest leaps over.
 */
#include <dirent.h>

#include "guest.h"

static void say_yes(int folder, const char *path)
{
	int fd = openat(folder, path, O_WRONLY);

	if (fd < 0)
		err(1, "%s", path);
	write_all(fd, "1", 1);
	close(fd);
}

/* kfree_rcu() gathers a slab's objects until there are dozens, or the slab is shrunk. */
static void shrink_slabs(void)
{
	DIR *slabs = opendir("/sys/kernel/slab");
	struct dirent *slab;
	char path[300];

	if (!slabs)
		err(1, "/sys/kernel/slab");
	while ((slab = readdir(slabs))) {
		snprintf(path, sizeof(path), "%s/shrink", slab->d_name);
		if (slab->d_type == DT_DIR && slab->d_name[0] != '.')
			say_yes(dirfd(slabs), path);
	}
}

int tool_allocations(int argc, char **argv)
{
	FILE *counts = fopen("/proc/allocinfo", "r");
	char line[512];

	if (!counts)
		err(1, "/proc/allocinfo, which needs CONFIG_MEM_ALLOC_PROFILING");
	say_yes(AT_FDCWD, "/proc/sys/vm/mem_profiling");
	sleep(1);
	shrink_slabs();
	/* Where it does not gather them by slab, it does for five seconds. */
	sleep(6);
	while (fgets(line, sizeof(line), counts))
		if (line[strspn(line, " ")] != '0')
			fputs(line, stdout);
	return fflush(stdout);
}
