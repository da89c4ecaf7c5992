"""A tree with as much of kbuild and of the kernel's scripts as the checks call on."""

from hypothesis import settings

from netvet.check.steps import State, Step
from netvet.kernel.tree import Blob
from standin import diff, patch

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)

AUTHOR = "Author <author@example.org>"
SIGNED = f"Why.\n\nSigned-off-by: {AUTHOR}\n"
EVERYONE = "To: netdev@example.org\nCc: Keeper <keeper@example.org>\n"

MAKEFILE = """\
ifdef O
.PHONY: $(MAKECMDGOALS) inside
$(MAKECMDGOALS): inside; @:
inside:; @$(MAKE) --no-print-directory -C $(O) -f ../Makefile O= $(MAKECMDGOALS)
else
-include .config
include ../net/Makefile
-include $(wildcard net/.*.cmd)
build := -f ../Makefile obj
real-obj-y := $(addprefix net/,$(obj-y))
allnoconfig:; @cp $(KCONFIG_ALLCONFIG) .config
olddefconfig:; @for name in CONFIG_NEW CONFIG_UNKNOWN; do \\
\tgrep -q $$name ../Kconfig || sed -i /$$name/d .config; done
prepare:; @mkdir -p net
net/%.o: ../net/%.c
\t@echo "  CC      $@"
\t@$(CC) -c $(if $(W),-Wunused) -I../include -MMD -MF $(@D)/.$(@F).cmd -o $@ $<
\t@$(if $(C),echo "  CHECK   $<"; sparse -I../include $<)
endif
"""
CHECKPATCH = r"""#!/usr/bin/perl
my $mail = join("", <STDIN>);
die "out of order\n" if $mail =~ /int\scrash/;
my ($errors, $warnings) = (0, 0);
$errors++, print "ERROR:SPACING: a space\n#9: FILE: net/tun.c:3:\n+ugly\n\n" if $mail =~ /ugly/;
$warnings++, print "WARNING:OPTIONS: @ARGV\n" if $mail =~ /options/;
$warnings++, print "WARNING:UNKNOWN_COMMIT_ID: Unknown commit id '$1'\n" if $mail =~ /commit (\w+)/;
$warnings++, print "WARNING:SEEN: $1\n" if $mail =~ /look for (\S+)/ && -e $1;
print "total: $errors errors, $warnings warnings, 0 checks, 9 lines checked\n";
"""
KERNEL_DOC_6 = r"""#!/usr/bin/env perl
@ARGV = grep(!/^-/, @ARGV);
while (<>) { print STDERR "$ARGV:$.: warning: $1 not described\n" if /undescribed (\w+)/; }
"""
KERNEL_DOC_7 = """#!/usr/bin/env python3
import sys
for path in sys.argv[2:]:
    for number, line in enumerate(open(path), 1):
        if "undescribed" in line:
            print(f"Warning: {path}:{number} {line.split()[2]} not described", file=sys.stderr)
"""
TUN = """\
#include <ring.h>
/** undescribed old */
int tun(void)
{
\tint old;

\treturn RING;
}
"""
FILES = {
    "Makefile": MAKEFILE,
    "Kconfig": "# options\n",
    ".mailmap": "Keeper <keeper@example.org> <keeper@old.example.org>\n",
    "Documentation/net.rst": "Words.\n",
    "include/ring.h": "#define RING 1\n",
    "include/lonely.h": "#define LONELY 1\n",
    "net/Makefile": "obj-y += tun.o veth.o\nobj-$(CONFIG_OTHER) += other.o\n",
    "net/tun.c": TUN,
    "net/veth.c": "int veth;\n",
    "net/other.c": "int other;\n",
    "scripts/checkpatch.pl": CHECKPATCH,
    "scripts/get_maintainer.pl": r'print "keeper\@example.org\nnetdev\@example.org\n";',
    "scripts/kernel-doc": KERNEL_DOC_6,
}


def change(path, after):
    return diff(path, FILES.get(path), after)


def append(path, text):
    return change(path, FILES[path] + text)


HARMLESS = append("net/veth.c", "int more;\n")


def mail(changes=HARMLESS, message=SIGNED, *, tags="net-next", headers=EVERYONE, sender=AUTHOR):
    return (
        f"From mboxrd@z Thu Jan  1 00:00:00 1970\nFrom: {sender}\n{headers}"
        f"Subject: [PATCH {tags}] net: a change\n\n{message}---\n{changes}\n"
    )


def series(*changes):
    return "".join(
        mail(one, tags=f"net-next {n}/{len(changes)}") for n, one in enumerate(changes, 1)
    )


def step(before, after, path="net/a.c"):
    states = [State(None, {path: Blob(text.encode())}) for text in (before, after)]
    return Step(1, patch(path, before, after), *states, None)


def listing(*entries):
    return " \\\n\t".join(["TEST_PROGS :=", *entries]) + " \\\n# end of TEST_PROGS\n"


def statuses(review, name):
    return [outcome.status for outcome in review.checks if outcome.check == name]


def findings(review, name):
    return [found for one in review.checks if one.check == name for found in one.findings]
