// SPDX-License-Identifier: GPL-2.0-only
/* Put a new job in its namespace and on its CPU, and run its program or tool. */
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>

#include "guest.h"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
	int min_argc;
} tools[] = {
	{ "@read", tool_read, 2 },
	{ "@write", tool_write, 2 },
	{ "@control", tool_control, 3 },
	{ "@calls", tool_calls, 3 },
	{ "@pin", tool_pin, 3 },
	{ "@seed", tool_seed, 1 },
	{ "@allocations", tool_allocations, 1 },
	{ "@up", tool_up, 5 },
	{ "@qdisc", tool_qdisc, 2 },
	{ "@tap", tool_tap, 4 },
	{ "@udp-send", tool_udp_send, 7 },
	{ "@udp-sink", tool_udp_sink, 2 },
	{ "@xdp", tool_xdp, 3 },
	{ "@capture", tool_capture, 2 },
	{ "@burst", tool_burst, 2 },
	{ "@stream", tool_stream, 3 },
	{ "@vhost", tool_vhost, 2 },
	{ "@metered-write", tool_metered_write, 2 },
};

void enter_namespace(const char *name)
{
	char path[300];
	int fd;

	snprintf(path, sizeof(path), "/run/netns/%s", name);
	fd = open(path, O_RDONLY);
	if (fd < 0 || setns(fd, CLONE_NEWNET))
		err(126, "network namespace %s", name);
	close(fd);
	/* sysfs shows the devices of the namespace that mounted it. */
	if (unshare(CLONE_NEWNS) || mount("", "/", "none", MS_SLAVE | MS_REC, NULL) ||
	    mount(name, "/sys", "sysfs", 0, NULL))
		err(126, "/sys of namespace %s", name);
}

/* The words are: namespace or "", CPU or "", then the command. */
void launch(char **words)
{
	char **argv = words + 2;
	sigset_t none;
	int argc = 0;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	program_invocation_short_name = argv[0];
	if (*words[0])
		enter_namespace(words[0]);
	if (*words[1] && pin(0, atoi(words[1])))
		err(126, "CPU %s", words[1]);
	clearenv();
	setenv("PATH", GUEST_PATH, 1);
	setenv("HOME", "/tmp", 1);
	setenv("LC_ALL", "C", 1);
	if (chdir("/tmp"))
		err(126, "/tmp");

	while (argv[argc])
		argc++;
	for (size_t i = 0; i < ARRAY_SIZE(tools); i++) {
		if (strcmp(argv[0], tools[i].name))
			continue;
		if (argc < tools[i].min_argc)
			errx(2, "too few arguments");
		setvbuf(stdout, NULL, _IOLBF, 0);
		exit(tools[i].run(argc, argv));
	}
	execvp(argv[0], argv);
	err(127, "cannot run");
}
