r"""The black-box test harness. Fixtures are in ../conftest.py; ../test_support.py has examples.

    def test_pascal_gets_cuda_12(torchpick, venv):
        torchpick.use_gpus("NVIDIA GeForce GTX 1060:6.1", driver="580.95.05")
        torchpick("install", "--python", venv.python)
        assert venv.installed()["torch"] == "2.14.1+cu126"
        venv.assert_whole()

torchpick (runner.py)
    torchpick(*args, status=0, env={}, input="", cwd=, timeout=60) asserts the exit status (None:
    any) and that no sanitizer reported, and returns .status .stdout .stderr .output .json.
    .start(*args) and .finish(process) run it in the background; .run(*command) runs anything.
    .pip(venv, ...), .uv(venv, ...) (that is `uv pip`) and .python(venv, code) use the same
    environment and the loopback general index. Under `torchpick run`, pass env=.peer_env({}), and
    runner.UV or make_venv(pip=True).bin / "pip". .env holds the variables (None unsets one), with
    TORCHPICK_DEADLINE=20: lower it in tests that hang. .home, .cache and .cwd are the test's own.
    There is no driver until .use_gpus("name:9.0", "6.1", driver=, cuda="12.4", nvml=, fault=).

venv, make_venv(name, pip=False) (environments.py)
    .path .python .bin .site, .installed(), .snapshot(), .problems(), .assert_whole().
    Venv(path) describes one that torchpick made. snapshot(path) works on any tree.

index, make_index(catalog=, tls=) (index.py, faults.py)
    Hosts are "pages", "files" and "outside" (.origins). URLs: .torch_url, .general_url,
    .flat_url + "/cu130/" (a plain listing), .partial_url (a mirror without dependency pages).
    Patterns are regular expressions. Folders are "cu130", "nightly/cu134", "simple" or "".
    .add(wheel or path, folder), .remove(pattern, folder), .wheel_path(pattern), .wheel_url(pattern)
    .edit(pattern, sha256="" or wrong, sidecar=False, metadata=, yanked=, host="pages")
    .inject(r"/torch-.*\.whl$", host=, method=, when=, skip=, times=, EFFECT) returns a Fault with
        .hits. Effects: status=429, retry_after=, cut=BYTES, stall=BYTES, delay=SECONDS,
        range="ignore|shift|lie|short|no-suffix", body=bytes or Path (with skip: the file changes
        midway), flip=OFFSET, redirect=origin + "{path}", portal=True, headers={"ETag": None}.
    .kill_host("files"), .logins["pages"] = "user:secret", .json = False, .page_caching,
    .connection_rate and .line_rate (bytes a second), .delay (seconds a request)
    .requests(pattern) (.host .method .path .headers .status .sent .connection .time),
    .bytes_sent(pattern), .peak_connections, .reset_log()
    TLS: torchpick.use_index(make_index(tls=certificates.server_context(client_certificate=False)))
    with certificates.ca, .other_ca and .client.

The world (releases.py, world.py)
    torch 2.0.1 to 2.15.0 in its real backends, with torchvision, torchaudio, triton and a few
    NVIDIA wheels. From 2.14.1 also aarch64, Windows, macOS and cp312, xpu, and rocm7.2 (2.14.1).
    torchvision 0.29.2 has _C_stable.so, older ones _C.so. The general index adds needs-torch,
    needs-vision, pins-torch (torch==2.8.0) and unrelated. To make more:
        wheel = torch_wheel(find_build("2.15.0", "cu132", torch="2.16.0", kernels="sm_90"))
        wheel.padding = 20_000_000; wheel.files["torch/x.py"] = ""; index.add(wheel, "cu132")
    See also wheels.Wheel, world.pure_wheel, nvidia_wheels.cudnn_wheel, binaries.elf and .pe.

Faults in the stand-ins
    Driver: fault="cuInit=803", "cuInit=hang", "cuCtxSynchronize=crash", "cuLaunchKernel=wrong",
        "nvmlInit_v2=18", joined by ";". shims.gpu_uuid(n) is the Nth GPU's UUID.
    torch: STANDIN_TORCH_FAULT="OP[@DEVICE or BACKEND]=EFFECT", joined by "|". OP is import, empty,
        to, fill, add, mul, sum, rand, dot, mm, conv2d, prod, backward, numpy, nms, lfilter,
        compile or synchronize. EFFECT is raise:MESSAGE, hang, crash, wrong, no-compiler or
        no-python-h. Unasked, it fails as the real one does on a GPU that it has no kernels for,
        an old driver, a missing cuDNN or NCCL, the other family's NCCL, and NumPy 2 before 2.3.
    Filesystem: env=shims.fail_at("rename,link,mkdir,unlink,write", n, errno= or sig=, onward=,
        path=, log=). With n=0 it only writes `log`, one line a call, so steps can be counted.

sysroot (sysroot.py)
    .add_card(0x1C03, vendor=, driver=), .add_kernel_module(version), .mark_container(),
    .mark_wsl(), .mark_jetson(), .write(path, text)

Real wheels: mark the test `real`. real_wheels("cu130") is the folder, and real_index("cu130")
serves it and points torchpick at it. Sets: cu130, cu128, t216 (backend cu132), sentence and misc.
They are kept in TORCHPICK_WHEELS and fetched when absent; without it the tests are skipped.

To serve wheels by hand, see serve.py.
"""
