import pytest

from check.minilinux import append, findings, mail, statuses, step
from netvet.check.deprecated import deprecated_api

PARAMETER = "module_param(budget, int, 0444);\n"


def said(before, after):
    return [(one.level, one.line) for one in deprecated_api(step(before, after))]


@pytest.mark.parametrize(
    ("line", "status"),
    [
        (PARAMETER, "fail"),
        ("module_param_named(old, new, int, 0);\n", "fail"),
        ("module_param_array(sizes, int, NULL, 0);\n", "fail"),
        ("\tdev_hold(peer);\n", "warn"),
        ("dev_put (peer);\n", "warn"),
        ("\tns = get_net(ns);\n", "warn"),
        ("\tput_net(ns);\n", "warn"),
        ("\tinit_dummy_netdev(&napi_dev);\n", "warn"),
        ("\tnetdev_hold(peer, &tracker, GFP_KERNEL);\n", "pass"),
        ("\tin_dev_put(in); maybe_get_net(ns); put_net_track(ns, &tracker);\n", "pass"),
        ('/* dev_hold() */ char *s = "module_param(";\n', "pass"),
    ],
)
def test_a_new_call(check, line, status):
    review = check(mail(append("net/veth.c", line)), "deprecated-api")
    assert statuses(review, "deprecated-api") == [status]
    places = [(one.file, one.line) for one in findings(review, "deprecated-api")]
    assert places == [("net/veth.c", 2)] * (status != "pass")


def test_an_old_parameter_warns_only_if_its_line_is_written():
    rest = "int a;\nint b;\n"
    assert said(PARAMETER, PARAMETER.replace("0444", "0644")) == [("warn", 1)]
    assert said(PARAMETER + rest, rest + PARAMETER) == [("warn", 3)]
    assert said(PARAMETER, PARAMETER + rest) == said(PARAMETER + rest, rest) == []


def test_only_one_more_reference_warns():
    old = "int a;\ndev_put(a);\n"
    assert said(old, old.replace("(a)", "(b)")) == []
    assert said(old, f"dev_put(a);\n{old}") == [("warn", 1)]
