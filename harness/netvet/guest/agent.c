// SPDX-License-Identifier: GPL-2.0-only
/* Run jobs for the host. vm/channel.py describes the frames. */
#include <poll.h>
#include <pty.h>
#include <sched.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <utmp.h>

#include "guest.h"

#define MAX_JOBS 128
#define CHUNK 32768

struct header {
	uint32_t type, job, len;
};

struct job {
	uint32_t id;
	pid_t pid;	/* 0: the slot is free */
	int fd[3];	/* our ends of its standard streams, -1 once closed */
	char *input;	/* what it has not read yet */
	size_t input_len;
	bool input_ends;
};

static struct job jobs[MAX_JOBS];
static int port;

static void send_frame(char type, uint32_t job, const void *data, uint32_t len)
{
	static struct {
		struct header header;
		char data[CHUNK];
	} frame;

	frame.header = (struct header){ type, job, len };
	memcpy(frame.data, data, len);
	write_all(port, &frame, sizeof(frame.header) + len);
}

static void receive(void *data, size_t len)
{
	while (len) {
		ssize_t got = read(port, data, len);

		if (got < 0)
			err(1, "read from the host");
		if (!got)	/* The host's end is not open yet. */
			usleep(2000);
		data = (char *)data + got;
		len -= got;
	}
}

static void close_stream(struct job *job, int stream)
{
	if (job->fd[stream] >= 0)
		close(job->fd[stream]);
	job->fd[stream] = -1;
}

/* The words are: terminal size or "", then those that launch() takes. */
static void spawn(uint32_t id, char *payload, size_t len)
{
	char **words = calloc(len + 1, sizeof(*words));
	struct job *job = jobs;
	struct winsize size = {};
	int theirs[3], count = 0;
	bool terminal;

	for (char *word = payload; word < payload + len; word += strlen(word) + 1)
		words[count++] = word;
	while (job->pid)
		if (++job == jobs + MAX_JOBS)
			errx(1, "more than %d jobs at once", MAX_JOBS);
	*job = (struct job){ .id = id };

	terminal = sscanf(words[0], "%hux%hu", &size.ws_col, &size.ws_row) == 2;
	if (terminal) {
		if (openpty(&job->fd[0], &theirs[0], NULL, NULL, &size))
			err(1, "openpty");
		job->fd[1] = dup(job->fd[0]);
		job->fd[2] = -1;
		theirs[1] = dup(theirs[0]);
		theirs[2] = dup(theirs[0]);
	}
	for (int i = 0; i < 3 && !terminal; i++) {
		int ends[2];

		if (pipe(ends))
			err(1, "pipe");
		job->fd[i] = ends[i == 0];
		theirs[i] = ends[i != 0];
	}

	job->pid = fork();
	if (job->pid < 0)
		err(1, "fork");
	if (!job->pid) {
		setsid();
		for (int i = 0; i < 3; i++)
			dup2(theirs[i], i);
		if (terminal)
			login_tty(0);
		closefrom(3);
		launch(words + 1);
	}
	for (int i = 0; i < 3; i++) {
		close(theirs[i]);
		fcntl(job->fd[i], F_SETFL, O_NONBLOCK);
	}
	free(words);
}

static void feed(struct job *job)
{
	if (job->input_len) {
		ssize_t done = write(job->fd[0], job->input, job->input_len);

		if (done < 0)
			done = errno == EAGAIN ? 0 : job->input_len;
		job->input_len -= done;
		memmove(job->input, job->input + done, job->input_len);
	}
	if (!job->input_len && job->input_ends)
		close_stream(job, 0);
}

static bool forward(struct job *job, int stream)
{
	char data[CHUNK];
	ssize_t got = read(job->fd[stream], data, sizeof(data));

	if (got > 0)
		send_frame(stream == 1 ? 'O' : 'E', job->id, data, got);
	else if (!got || errno != EAGAIN)
		close_stream(job, stream);
	return got > 0;
}

static void obey(void)
{
	struct job *job = NULL;
	struct header header;
	char *payload;

	receive(&header, sizeof(header));
	payload = calloc(header.len + 1, 1);
	receive(payload, header.len);
	for (int i = 0; i < MAX_JOBS; i++)
		if (jobs[i].pid && jobs[i].id == header.job)
			job = &jobs[i];

	if (header.type == 'P') {
		send_frame('P', 0, "", 0);
	} else if (header.type == 'S') {
		spawn(header.job, payload, header.len);
	} else if (header.type == 'K' && job) {
		/* A job that has only just started has no group yet. */
		if (kill(-job->pid, payload[0]))
			kill(job->pid, payload[0]);
	} else if (header.type == 'I' && job) {
		job->input = realloc(job->input, job->input_len + header.len + 1);
		memcpy(job->input + job->input_len, payload, header.len);
		job->input_len += header.len;
		job->input_ends = !header.len;
		feed(job);
	}
	free(payload);
}

static void finish(struct job *job, int how)
{
	int32_t status = WIFEXITED(how) ? WEXITSTATUS(how) : 128 + WTERMSIG(how);

	/* Bounded, because something that it left running may still be writing. */
	for (int stream = 1; stream < 3; stream++)
		for (int i = 0; i < 64 && forward(job, stream); i++)
			;
	for (int stream = 0; stream < 3; stream++)
		close_stream(job, stream);
	send_frame('X', job->id, &status, sizeof(status));
	free(job->input);
	job->pid = 0;
}

static void reap(int signals)
{
	struct signalfd_siginfo info;
	pid_t pid;
	int how;

	if (read(signals, &info, sizeof(info)) < 0)
		err(1, "signalfd");
	while ((pid = waitpid(-1, &how, WNOHANG)) > 0)
		for (int i = 0; i < MAX_JOBS; i++)
			if (jobs[i].pid == pid)
				finish(&jobs[i], how);
}

void serve(int fd)
{
	struct sched_param priority = { .sched_priority = 1 };
	sigset_t blocked;
	int signals;

	port = fd;
	/* Silence is taken for a hang, so a flood must not starve the agent. */
	sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &priority);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGCHLD);
	signals = signalfd(-1, &blocked, 0);
	sigaddset(&blocked, SIGPIPE);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	send_frame('P', 0, "", 0);

	for (;;) {
		struct pollfd fds[2 + 3 * MAX_JOBS] = { { port, POLLIN }, { signals, POLLIN } };
		struct job *owners[MAX_JOBS];
		int count = 0;

		for (struct job *job = jobs; job < jobs + MAX_JOBS; job++) {
			struct pollfd *its = fds + 2 + 3 * count;

			if (!job->pid)
				continue;
			its[0] = (struct pollfd){ job->input_len ? job->fd[0] : -1, POLLOUT };
			its[1] = (struct pollfd){ job->fd[1], POLLIN };
			its[2] = (struct pollfd){ job->fd[2], POLLIN };
			owners[count++] = job;
		}
		if (poll(fds, 2 + 3 * count, -1) < 0)
			err(1, "poll");
		for (int i = 0; i < 3 * count; i++) {
			if (fds[2 + i].revents && i % 3)
				forward(owners[i / 3], i % 3);
			else if (fds[2 + i].revents)
				feed(owners[i / 3]);
		}
		if (fds[1].revents)
			reap(signals);
		if (fds[0].revents)
			obey();
	}
}
