// SPDX-License-Identifier: GPL-2.0-only
/* Prepare the guest, find the command channel and serve it. */
#include <glob.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "guest.h"

static void mount_at(const char *source, const char *target, const char *type,
		     unsigned long flags, const char *options)
{
	mkdir(target, 0755);
	if (mount(source, target, type, flags, options))
		err(1, "mount %s", target);
}

static void loopback_up(void)
{
	struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	if (ioctl(fd, SIOCSIFFLAGS, &request))
		err(1, "bring lo up");
	close(fd);
}

/* There is no udev to make a link, and the host names the port in its own time. */
static int open_port(void)
{
	for (;; usleep(2000)) {
		glob_t ports;

		if (glob("/sys/class/virtio-ports/*/name", 0, NULL, &ports))
			continue;
		for (size_t i = 0; i < ports.gl_pathc; i++) {
			FILE *file = fopen(ports.gl_pathv[i], "re");
			char name[32] = "", device[64] = "/dev/";
			int fd;

			if (!file)
				continue;
			if (!fgets(name, sizeof(name), file))
				name[0] = 0;
			fclose(file);
			if (strcmp(name, "netvet\n"))
				continue;
			sscanf(ports.gl_pathv[i], "/sys/class/virtio-ports/%32[^/]", device + 5);
			fd = open(device, O_RDWR | O_CLOEXEC);
			if (fd >= 0) {
				globfree(&ports);
				return fd;
			}
		}
		globfree(&ports);
	}
}

int main(void)
{
	/* Under virtme-ng, its own init has done this. */
	if (getpid() == 1) {
		mount_at("dev", "/dev", "devtmpfs", 0, NULL);
		mount_at("devpts", "/dev/pts", "devpts", 0, NULL);
		mount_at("proc", "/proc", "proc", 0, NULL);
		mount_at("sys", "/sys", "sysfs", 0, NULL);
		mount_at("run", "/run", "tmpfs", 0, NULL);
		mount_at("usr", "/usr", "9p", MS_RDONLY,
			 "trans=virtio,version=9p2000.L,cache=loose,msize=512000");
		if (symlink("/proc/self/fd", "/dev/fd"))
			err(1, "/dev/fd");
	}
	mount_at("tmp", "/tmp", "tmpfs", 0, NULL);
	loopback_up();
	serve(open_port());
}
