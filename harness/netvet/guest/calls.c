// SPDX-License-Identifier: GPL-2.0-only
/* @calls BUSY_MS BLOCKED_MS: make the system calls of the program on standard input.
 *
 * sequences/program.py writes programs and reads the replies. A child makes the calls, with no
 * help from the host, so that the guest's clock alone says when each is made. The parent ends
 * with 3 if the CPU does not rest for BUSY_MS, and with 4 if one call takes BLOCKED_MS.
 */
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "guest.h"

#define BASE ((char *)0x10000000)
#define SIZE (128 << 20)
#define CALL(name) { #name, SYS_##name }

static const struct {
	const char *name;
	long number;
} known[] = {
	CALL(sendto), CALL(recvfrom), CALL(read), CALL(write), CALL(writev), CALL(setsockopt),
	CALL(ioctl), CALL(nanosleep), CALL(openat), CALL(close), CALL(socket), CALL(bind),
	CALL(bpf), CALL(eventfd2), CALL(ppoll), CALL(fcntl), CALL(pread64), CALL(unshare),
	CALL(setns), CALL(mount), CALL(setresuid), CALL(setresgid), CALL(epoll_create1),
	CALL(epoll_ctl), CALL(epoll_pwait),
};

struct call {
	char name[16];
	int64_t args[6];
	int32_t keep_as;	/* the number that the descriptor it returns is to have, or 0 */
	int32_t times;		/* at most; it is not repeated once it would block */
	uint32_t reply, length;	/* the memory to send back */
	uint32_t reads;		/* so does as much more as it returns */
	uint32_t unused;
};

struct reply {
	uint32_t call, length;
	int64_t result;
};

static struct {
	volatile uint32_t call, length;
	char replies[];
} *shared;

static long make(const struct call *call)
{
	const int64_t *args = call->args;
	long result;

	if (!strcmp(call->name, "copy"))
		return !memcpy((void *)args[0], (void *)args[1], args[2]);
	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (strcmp(call->name, known[i].name))
			continue;
		result = syscall(known[i].number, args[0], args[1], args[2], args[3], args[4],
				 args[5]);
		if (result < 0)
			return -errno;
		if (!call->keep_as)
			return result;
		dup2(result, call->keep_as);
		return close(result);
	}
	errx(2, "unknown call %s", call->name);
}

static void answer(const struct call *call, long result)
{
	struct reply reply = { shared->call, call->length, result };

	if (call->reads && result > 0)
		reply.length += result;
	if (shared->length + reply.length > SIZE / 2)
		errx(2, "the replies are too long");
	memcpy(shared->replies + shared->length, &reply, sizeof(reply));
	memcpy(shared->replies + shared->length + sizeof(reply), (void *)(uintptr_t)call->reply,
	       reply.length);
	shared->length += sizeof(reply) + reply.length;
}

static void run(const struct call *calls, uint32_t count)
{
	/* The kernel's threads then run when the program sleeps, and not when the scheduler likes. */
	struct sched_param priority = { .sched_priority = 1 };

	sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &priority);
	signal(SIGIO, SIG_IGN);
	for (shared->call = 0; shared->call < count; shared->call++) {
		const struct call *call = calls + shared->call;

		for (int i = 0, errors = 0; i < call->times && errors < 8; i++) {
			long result = make(call);

			answer(call, result);
			if (result == -EAGAIN)
				break;
			errors += result < 0;
		}
	}
	_exit(0);
}

static void show(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY);

	memset(text, 0, size);
	if (read(fd, text, size - 1) < 0)
		text[0] = 0;
	close(fd);
}

static int watch(pid_t child, long busy_ms, long blocked_ms, const sigset_t *ended)
{
	struct timespec tick = { busy_ms / 1000, busy_ms % 1000 * 1000000 };
	char uptime[64], idle[64] = "", path[64], stack[4096];
	uint32_t call = -1;
	long waited = 0;
	int how;

	while (sigtimedwait(ended, NULL, &tick) < 0) {
		show("/proc/uptime", uptime, sizeof(uptime));
		if (!strcmp(idle, strchr(uptime, ' ')))
			return 3;
		strcpy(idle, strchr(uptime, ' '));
		waited = call == shared->call ? waited + busy_ms : 0;
		call = shared->call;
		if (waited >= blocked_ms) {
			snprintf(path, sizeof(path), "/proc/%d/stack", child);
			show(path, stack, sizeof(stack));
			fputs(stack, stderr);
			return 4;
		}
	}
	waitpid(child, &how, 0);
	return how ? 2 : 0;
}

int tool_calls(int argc, char **argv)
{
	struct sched_param priority = { .sched_priority = 2 };
	int flags = MAP_ANONYMOUS | MAP_NORESERVE, status;
	uint32_t *head = (uint32_t *)BASE;	/* where the calls start, and how many there are */
	sigset_t ended;
	ssize_t got;
	pid_t child;

	shared = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, flags | MAP_SHARED, -1, 0);
	if (shared == MAP_FAILED ||
	    mmap(BASE, SIZE, PROT_READ | PROT_WRITE, flags | MAP_PRIVATE, -1, 0) != BASE)
		err(2, "mmap");
	for (char *end = BASE; (got = read(0, end, 1 << 20)) > 0; end += got)
		;
	sigemptyset(&ended);
	sigaddset(&ended, SIGCHLD);
	sigprocmask(SIG_BLOCK, &ended, NULL);
	sched_setscheduler(0, SCHED_FIFO, &priority);
	child = fork();
	if (child < 0)
		err(2, "fork");
	if (!child)
		run((struct call *)(BASE + head[0]), head[1]);
	status = watch(child, atol(argv[1]), atol(argv[2]), &ended);
	write_all(1, shared->replies, shared->length);
	return status;
}
