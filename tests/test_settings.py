"""Proxies, certificates and pip.conf, and that their secrets stay secret."""

from __future__ import annotations

import socket
import time

import pytest
from support.logins import SECRET, assert_no_secret, with_login
from support.peers import activate


@pytest.fixture
def install(torchpick, venv):
    command = ["install", "--python", venv.python, "--cpu", "--no-probe", "-v"]
    return lambda *arguments, **options: torchpick(*command, *arguments, **options)


@pytest.fixture
def use_tls(torchpick, make_index, certificates):
    def use(**options):
        torchpick.use_index(make_index(tls=certificates.server_context(**options)))
        return torchpick.index

    return use


class Proxy:
    """A tinyproxy that wants a login."""

    def __init__(self, torchpick, folder) -> None:
        self.log, settings = folder / "proxy.log", folder / "proxy.conf"
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        settings.write_text(
            f'Listen 127.0.0.1\nPort {port}\nLogFile "{self.log}"\nBasicAuth user {SECRET}\n'
        )
        self.log.touch()
        process = torchpick.spawn(["tinyproxy", "-d", "-c", settings])
        while "Accepting connections" not in self.log.read_text():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        self.bare_url = f"http://127.0.0.1:{port}"
        self.url = with_login(self.bare_url)

    def saw(self, method: str) -> bool:
        return f"): {method} " in self.log.read_text()


@pytest.fixture
def proxy(torchpick, tmp_path) -> Proxy:
    return Proxy(torchpick, tmp_path)


@pytest.mark.parametrize("name", ["http_proxy", "HTTP_PROXY", "ALL_PROXY", "PIP_PROXY"])
def test_plain_proxy(install, torchpick, venv, index, proxy, name):
    result = install(env={name: proxy.url})
    assert f"(from {name})" in result.stderr
    assert all("tinyproxy" in request.headers["via"] for request in index.requests())
    assert not any("proxy-authorization" in request.headers for request in index.requests())
    assert_no_secret(result, torchpick.cache, venv.path)


@pytest.mark.parametrize("name", ["https_proxy", "HTTPS_PROXY", "all_proxy"])
def test_tunnel(install, use_tls, certificates, proxy, name):
    use_tls()
    result = install(env={name: proxy.url.removeprefix("http://"), "PIP_CERT": certificates.ca})
    assert proxy.saw("CONNECT")
    assert_no_secret(result)


def test_no_proxy(install, proxy):
    install(env={"http_proxy": proxy.url, "NO_PROXY": "127.0.0.1,127.0.0.2,127.0.0.3"})
    assert not proxy.saw("GET")


@pytest.mark.parametrize("tls", [False, True])
def test_proxy_that_wants_a_login(install, use_tls, proxy, tls):
    if tls:
        use_tls()
    assert "the proxy wants a login" in install(env={"PIP_PROXY": proxy.bare_url}, status=4).stderr


@pytest.mark.parametrize("start", ["http://user:", "user:", "http://user:a b", 'http://user:a"/'])
def test_unusable_proxy_is_named_without_its_password(install, index, start):
    index.kill_host("files")
    address = index.origins["files"].removeprefix("http://")
    result = install(env={"http_proxy": f"{start}{SECRET}@{address}", "PIP_RETRIES": 0}, status=4)
    assert "A proxy is set" in result.stderr
    assert_no_secret(result)


@pytest.mark.parametrize(
    "name", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT"]
)
def test_ca_bundle(install, use_tls, certificates, name):
    use_tls()
    assert f"{certificates.ca} (from {name})" in install(env={name: certificates.ca}).stderr


@pytest.mark.parametrize("name", ["SSL_CERT_DIR", "PIP_CERT"])
def test_ca_folder(install, torchpick, use_tls, certificates, name):
    use_tls()
    (torchpick.cwd / "ca.pem").write_bytes(certificates.ca.read_bytes())
    torchpick.run("openssl", "rehash", ".")
    install("--dry-run", env={name: torchpick.cwd})


def test_tls_is_always_verified(install, use_tls, certificates):
    index = use_tls()
    env = {"PIP_TRUSTED_HOST": "127.0.0.1", "SSL_CERT_FILE": certificates.other_ca}
    result = install(env=env, status=4)
    assert "set SSL_CERT_FILE to its CA bundle" in result.stderr
    assert "PIP_TRUSTED_HOST is set, but torchpick ignores it" in result.stderr
    assert not index.requests()


def test_certificate_for_another_name(install, use_tls, certificates):
    index = use_tls(misnamed=True)
    install(env={"SSL_CERT_FILE": certificates.ca}, status=4)
    assert not index.requests()


def test_missing_ca_bundle(install, use_tls):
    use_tls()
    assert "absent.pem" in install(env={"SSL_CERT_FILE": "absent.pem"}, status=4).stderr


def test_client_certificate(install, torchpick, use_tls, certificates):
    index = use_tls(client_certificate=True)
    torchpick.env.update(SSL_CERT_FILE=certificates.ca, PIP_RETRIES=0)
    install(status=4)
    assert not index.requests()
    assert "does not exist" in install(env={"SSL_CLIENT_CERT": "absent.pem"}, status=2).stderr
    install(env={"PIP_CLIENT_CERT": certificates.client})


def test_an_encrypted_key_is_refused_without_a_prompt(install, torchpick, use_tls, certificates):
    use_tls(client_certificate=True)
    encrypt = 'openssl x509 -in "$0"; openssl pkey -in "$0" -aes256 -passout pass:abcd'
    (torchpick.cwd / "me.pem").write_text(
        torchpick.run("sh", "-ec", encrypt, certificates.client).stdout
    )
    said = install(env={"PIP_CERT": certificates.ca, "PIP_CLIENT_CERT": "me.pem"}, status=4).stderr
    assert "not encrypted" in said and "pass phrase" not in said


@pytest.mark.parametrize("tool", ["pip", "uv"])
def test_peers_get_pip_confs_trust_and_proxy(
    install, torchpick, venv, use_tls, certificates, proxy, tool
):
    index, settings = use_tls(client_certificate=True), torchpick.home / "pip.conf"
    settings.write_text(
        f"[global]\ncert={certificates.ca}\nclient-cert={certificates.client}\nproxy={proxy.url}\n"
    )
    activate(torchpick, venv, tool)
    assert_no_secret(install("torch", "unrelated", env={"PIP_CONFIG_FILE": settings}))
    assert "unrelated" in venv.installed()
    # A connection that went around the proxy would have no tunnel of its own.
    assert proxy.log.read_text().count("): CONNECT ") >= len(index.connections)


@pytest.mark.parametrize("tool", ["pip", "uv"])
def test_a_peers_network_fault_is_not_blamed_on_the_gpu(torchpick, venv, index, tool):
    activate(torchpick, venv, tool)
    torchpick.use_gpus("6.1")
    index.inject(
        r"/torch-.*\.whl",
        when=lambda request: not request.headers["user-agent"].startswith("torchpick"),
        status=500,
    )
    env = {"UV_HTTP_RETRIES": 0, "PIP_RETRIES": 0}
    assert "do not fit" not in torchpick("install", "needs-torch", env=env, status=4).stderr
    assert "do not fit" not in torchpick("install", "torchmisspelt", env=env, status=1).stderr


def test_no_redirect_from_https_to_http(install, use_tls, certificates, index):
    use_tls().inject(redirect=index.url + "{path}")
    assert "less secure" in install(env={"PIP_CERT": certificates.ca}, status=4).stderr
    assert not index.requests()


def test_order_of_pip_settings(install, torchpick, venv, tmp_path):
    def retries(**env) -> str:
        lines = install("--dry-run", env=env).stderr.splitlines()
        return next((line for line in lines if line.startswith("retries = ")), "")

    # The machine's own /etc/pip.conf is read too, so nothing may depend on it.
    torchpick.env.update(PIP_CONFIG_FILE=tmp_path / "named.conf", no_proxy="*")
    files = [
        torchpick.home / "xdg/pip/pip.conf",
        torchpick.home / ".pip/pip.conf",
        torchpick.home / ".config/pip/pip.conf",
        venv.path / "pip.conf",
        tmp_path / "named.conf",
    ]
    for number, path in enumerate(files):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"[global]\nretries = {number}\n")
        assert retries() == f"retries = {number} (from {path})"
    files[0].write_text("[install]\nretries: 7\n")
    assert retries() == f"retries = 7 (from {files[0]})"
    assert retries(PIP_RETRIES=8) == "retries = 8 (from PIP_RETRIES)"
    assert retries(PIP_CONFIG_FILE="/dev/null") == ""


def test_more_spellings_of_pip_conf(install, torchpick):
    settings = torchpick.home / "pip.conf"
    settings.write_text("[global]\ndefault-timeout=99\nretries=abc\n[download]\nretries=2\n")
    env = {"PIP_CONFIG_FILE": settings, "NETRC": "absent"}
    said = install("--dry-run", env=env).stderr
    assert f"timeout = 99 (from {settings})" in said
    assert "warning: retries = abc is no number, so 6 is used" in said
    assert "warning: no logins are read" in said
    assert f"torch-index = {torchpick.index.torch_url} (from TORCHPICK_TORCH_INDEX)" in said
    said = torchpick("download", "--cpu", "-d", "wheels", "-v", env=env).stderr
    assert f"retries = 2 (from {settings})" in said


def test_mirror_from_pip_conf_leaves_the_torch_index(install, torchpick, index, make_index):
    mirror, settings = make_index(), torchpick.home / "pip.conf"
    mirror.logins["pages"] = f"user:{SECRET}"
    settings.write_text(f"[install]\nindex_url = {with_login(mirror.general_url)}\n")
    env = {"PIP_CONFIG_FILE": settings, "TORCHPICK_INDEX_URL": None, "no_proxy": "*"}
    assert_no_secret(install(env=env))
    assert mirror.requests("/simple/sympy/") and not index.requests("/simple/")
    assert index.requests(r"/torch-.*\.whl") and not mirror.requests(r"/torch-.*\.whl")


def test_ignored_settings_are_named(install):
    names = ["PIP_EXTRA_INDEX_URL", "PIP_TARGET", "PIP_USER", "UV_OFFLINE", "UV_TORCH_BACKEND"]
    result = install("--dry-run", env=dict.fromkeys([*names, "PIP_KEYRING_PROVIDER"], "1"))
    for name in names:
        assert f"{name} is set, but torchpick ignores it" in result.stderr
    assert "put the login in ~/.netrc" in result.stderr
