"""Ten times the files of a real torch install, in the memory that a real one is promised."""

import pytest
from support.releases import find_build
from support.runner import BINARY
from support.torch_wheels import torch_wheel

FILES = 175_000


# Only the release build, which the `real` stage uses, has a meaningful size.
@pytest.mark.real
def test_ten_times_the_files_fit_in_256_mb(torchpick, index, venv):
    wheel = torch_wheel(find_build("2.15.0", "cpu", torch="2.16.0"))
    for n in range(FILES):
        wheel.files[f"torch/include/ATen/ops/group_{n // 400}/operator_{n}_dispatch.h"] = f"{n}"
    index.add(wheel, "cpu")
    install = [BINARY, "install", "--cpu", "--no-probe", "--python", venv.python]
    result = torchpick.run("/usr/bin/time", "-f", "%M", *install, timeout=600)
    assert sum(1 for _ in venv.site.glob("torch/include/ATen/ops/*/*")) == FILES
    assert int(result.stderr.split()[-1]) * 1024 < 256e6
