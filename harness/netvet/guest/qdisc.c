// SPDX-License-Identifier: GPL-2.0-only
/* @qdisc DEVICE: the root qdisc's counters. Scenarios poll them, and tc is slow to start. */
#include <net/if.h>
#include <linux/gen_stats.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include "guest.h"

static struct rtattr *find(struct rtattr *attr, int len, int type)
{
	for (; RTA_OK(attr, len); attr = RTA_NEXT(attr, len))
		if ((attr->rta_type & NLA_TYPE_MASK) == type)
			return attr;
	errx(1, "the kernel's answer lacks attribute %d", type);
}

static void report(struct nlmsghdr *message)
{
	struct rtattr *attrs = TCA_RTA(NLMSG_DATA(message));
	struct rtattr *kind = find(attrs, TCA_PAYLOAD(message), TCA_KIND);
	struct rtattr *all = find(attrs, TCA_PAYLOAD(message), TCA_STATS2);
	struct gnet_stats_queue *queue;

	queue = RTA_DATA(find(RTA_DATA(all), RTA_PAYLOAD(all), TCA_STATS_QUEUE));
	printf("{\"kind\": \"%s\", \"drops\": %u, \"requeues\": %u, \"queued\": %u}\n",
	       (char *)RTA_DATA(kind), queue->drops, queue->requeues, queue->qlen);
}

int tool_qdisc(int argc, char **argv)
{
	struct {
		struct nlmsghdr header;
		struct tcmsg tc;
	} request = { { sizeof(request), RTM_GETQDISC, NLM_F_REQUEST | NLM_F_DUMP } };
	int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE), index = if_nametoindex(argv[1]);
	static struct nlmsghdr answer[4096];

	if (!index || send(fd, &request, sizeof(request), 0) < 0)
		err(1, "%s", argv[1]);
	for (;;) {
		int len = recv(fd, answer, sizeof(answer), 0);

		if (len <= 0)
			err(1, "netlink");
		for (struct nlmsghdr *one = answer; NLMSG_OK(one, len); one = NLMSG_NEXT(one, len)) {
			struct tcmsg *tc = NLMSG_DATA(one);

			if (one->nlmsg_type != RTM_NEWQDISC)
				errx(1, "%s has no root qdisc", argv[1]);
			if (tc->tcm_ifindex == index && tc->tcm_parent == TC_H_ROOT) {
				report(one);
				return 0;
			}
		}
	}
}
