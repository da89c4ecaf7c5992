/* SPDX-License-Identifier: GPL-2.0-only */
/* One static program is the guest's init, its agent and its tools. */
#ifndef NETVET_GUEST_H
#define NETVET_GUEST_H

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))

void serve(int port) __attribute__((noreturn));
void launch(char **words) __attribute__((noreturn));

/* Tools run as "@name ARGS". Those that stay take one order a line on standard
 * input and answer each with one line of JSON.
 */
int tool_read(int argc, char **argv);
int tool_write(int argc, char **argv);
int tool_control(int argc, char **argv);
int tool_calls(int argc, char **argv);
int tool_allocations(int argc, char **argv);
int tool_pin(int argc, char **argv);
int tool_seed(int argc, char **argv);
int tool_up(int argc, char **argv);
int tool_qdisc(int argc, char **argv);
int tool_tap(int argc, char **argv);
int tool_udp_send(int argc, char **argv);
int tool_udp_sink(int argc, char **argv);
int tool_xdp(int argc, char **argv);
int tool_capture(int argc, char **argv);
int tool_burst(int argc, char **argv);
int tool_stream(int argc, char **argv);
int tool_vhost(int argc, char **argv);
int tool_metered_write(int argc, char **argv);

/* Where a tool has the first queue of its tap. */
#define FIRST_FD 10
#define FRAME_BYTES 64
extern const unsigned char stray_frame[FRAME_BYTES];

void enter_namespace(const char *name);
void lockstep(int packets, void (*receive)(int packets));
void lockstep_from(const char *device);
int packet_socket(const char *device, int protocol);
void meter(bool on);
bool move_if(const char *order, const char *word, void (*move)(int packets));
void open_tap(const char *name, short flags, int target);
void set_priority(pid_t thread, int priority);
int pin(pid_t thread, int cpu);
unsigned long long now_ns(void);
void report_count(unsigned long long packets);
void write_all(int fd, const void *data, size_t len);

#endif
