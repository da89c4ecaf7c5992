// SPDX-License-Identifier: GPL-2.0-only
/* Files and CPUs. As tools these cost a fork; a program costs ten times that under emulation. */
#include <glob.h>
#include <linux/random.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <time.h>

#include "guest.h"

void write_all(int fd, const void *data, size_t len)
{
	while (len) {
		ssize_t done = write(fd, data, len);

		if (done < 0)
			err(1, "write");
		data = (const char *)data + done;
		len -= done;
	}
}

int pin(pid_t thread, int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	return sched_setaffinity(thread, sizeof(set), &set);
}

unsigned long long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

void report_count(unsigned long long packets)
{
	printf("{\"packets\": %llu, \"ns\": %llu}\n", packets, now_ns());
}

static int open_or_die(const char *path, int flags)
{
	int fd = open(path, flags, 0644);

	if (fd < 0)
		err(1, "%s", path);
	return fd;
}

static void copy(int from, int to)
{
	char data[65536];
	ssize_t got;

	while ((got = read(from, data, sizeof(data))) > 0)
		write_all(to, data, got);
	if (got < 0)
		err(1, "read");
	close(from);
}

/* @read PATH */
int tool_read(int argc, char **argv)
{
	copy(open_or_die(argv[1], O_RDONLY), 1);
	return 0;
}

/* @seed: or the first program to read random bytes spins for a second, gathering some */
int tool_seed(int argc, char **argv)
{
	int bits = 256;

	if (ioctl(open_or_die("/dev/random", O_WRONLY), RNDADDTOENTCNT, &bits))
		err(1, "/dev/random");
	return 0;
}

/* @write PATH: from standard input */
int tool_write(int argc, char **argv)
{
	copy(0, open_or_die(argv[1], O_WRONLY | O_CREAT | O_TRUNC));
	return 0;
}

/* @metered-write PATH: the same, for a write that lasts as long as the work that it starts */
int tool_metered_write(int argc, char **argv)
{
	char data[64];
	ssize_t got = read(0, data, sizeof(data));
	int fd = open_or_die(argv[1], O_WRONLY);

	meter(true);
	write_all(fd, data, got < 0 ? 0 : got);
	meter(false);
	return 0;
}

/* @control PATH ORDER...: write each order, then print the file and a form feed */
int tool_control(int argc, char **argv)
{
	for (int i = 2; i < argc; i++) {
		int fd = open_or_die(argv[1], O_WRONLY);

		if (dprintf(fd, "%s\n", argv[i]) < 0)
			err(1, "\"%s\" to %s", argv[i], argv[1]);
		close(fd);
		copy(open_or_die(argv[1], O_RDONLY), 1);
		write_all(1, "\f", 1);
	}
	return 0;
}

/* @pin PREFIX CPU [PRIORITY]: pin every thread whose name starts so, and print how many */
int tool_pin(int argc, char **argv)
{
	int pinned = 0;
	glob_t threads;

	if (glob("/proc/[0-9]*/task/*", GLOB_NOSORT, NULL, &threads))
		errx(1, "no threads in /proc");
	for (size_t i = 0; i < threads.gl_pathc; i++) {
		char path[64], name[64] = "";
		int fd;

		snprintf(path, sizeof(path), "%s/comm", threads.gl_pathv[i]);
		fd = open(path, O_RDONLY);
		if (read(fd, name, sizeof(name) - 1) > 0 &&
		    !strncmp(name, argv[1], strlen(argv[1]))) {
			pid_t thread = atoi(strrchr(threads.gl_pathv[i], '/') + 1);

			if (pin(thread, atoi(argv[2])))
				err(1, "%s", name);
			if (argc > 3)
				set_priority(thread, atoi(argv[3]));
			pinned++;
		}
		close(fd);
	}
	printf("%d\n", pinned);
	return 0;
}
