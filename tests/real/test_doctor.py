import pytest

from running import netvet

pytestmark = pytest.mark.kernel


def test_doctor_boots_a_cached_kernel(kernel):
    kernel.folder.touch()
    done = netvet("doctor")
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"ok       a guest boots Linux {kernel.release}," in done.stdout
