"""Logins and signatures reach their own host, and are neither shown nor kept."""

from __future__ import annotations

import base64

import pytest
from support.logins import SECRET, assert_no_secret, with_login


@pytest.fixture
def install(torchpick, venv):
    command = ["install", "--python", venv.python, "--cpu", "--no-probe", "-v"]
    return lambda *arguments, **options: torchpick(*command, *arguments, **options)


@pytest.mark.parametrize("source", ["url", "netrc"])
def test_login_goes_only_to_its_host(install, torchpick, venv, index, source):
    index.logins["pages"] = f"user:{SECRET}"
    index.inject("/simple/sympy/", host="pages", redirect=index.origins["outside"] + "{path}")
    assert "wants a login" in install(status=4).stderr
    if source == "url":
        torchpick.env["TORCHPICK_TORCH_INDEX"] = with_login(index.torch_url)
    password = SECRET if source == "netrc" else "outranked"
    (torchpick.home / ".netrc").write_text(f"machine 127.0.0.1 login user password {password}\n")
    assert_no_secret(install("--json"), torchpick.cache, venv.path)
    others = [request for request in index.requests() if request.host != "pages"]
    assert any(request.path == "/simple/sympy/" for request in others)
    assert not any("authorization" in request.headers for request in others)


def logins_sent(index, match: str) -> set[str]:
    values = {request.headers.get("authorization", "") for request in index.requests(match)}
    return {base64.b64decode(value.removeprefix("Basic ")).decode() for value in values}


def test_indexes_on_one_host_keep_their_own_logins(install, index):
    install(
        *("--torch-index", with_login(index.torch_url, "torch:a")),
        *("--index-url", with_login(index.general_url, "general:b")),
        *("--find-links", with_login(f"{index.flat_url}/cu126/", "links:c")),
    )
    sent = [logins_sent(index, page) for page in ("^/whl/.*/$", "^/simple/", "^/flat/.*/$")]
    assert sent == [{"torch:a"}, {"general:b"}, {"links:c"}]


def test_files_beside_an_index_get_its_login(install, index):
    # GitLab's layout: pages and files are sibling folders under each project.
    for project, tree in ("1", "whl"), ("2", "simple"):
        index.inject(f"^/{project}/pages/", redirect=f"/{project}/files/?")
        index.inject(f"^/{project}/files/", redirect=f"/{tree}/absent/")
    install(
        *("--torch-index", with_login(f"{index.url}/1/pages", "one:a")),
        *("--index-url", with_login(f"{index.url}/2/pages", "two:b")),
        status=None,
    )
    assert [logins_sent(index, f"^/{n}/files/") for n in "12"] == [{"one:a"}, {"two:b"}]


@pytest.mark.parametrize(
    ("in_url", "sent"),
    [("user", f"user:{SECRET}"), ("token", "token:"), ("user:", "user:"), ("user:own", "user:own")],
)
def test_a_url_that_names_only_the_user(install, torchpick, index, in_url, sent):
    (torchpick.home / ".netrc").write_text(f"machine 127.0.0.1 login user password {SECRET}\n")
    install("--dry-run", "--torch-index", with_login(index.torch_url, in_url))
    assert logins_sent(index, "^/whl/.*/$") == {sent}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_netrc_as_editors_save_it(install, torchpick, index, encoding):
    index.logins["pages"] = f"user:{SECRET}"
    text = f"machine 127.0.0.1\r\nlogin user\r\npassword {SECRET}\r\n"
    (torchpick.home / ".netrc").write_bytes(text.encode(encoding))
    assert_no_secret(install("--dry-run"), torchpick.cache)


def test_login_with_escapes(install, index):
    index.logins["pages"] = "me@corp:p/:@ %"
    install("--torch-index", with_login(index.torch_url, "me%40corp:p%2F%3A%40%20%25"))


@pytest.mark.parametrize(
    "command",
    ["explain", "explain --json", "export --format pylock", "export --format requirements"],
)
def test_views_show_no_login(torchpick, index, command):
    index.logins["pages"] = f"{SECRET}:"
    env = {"TORCHPICK_TORCH_INDEX": with_login(index.torch_url, SECRET)}
    assert_no_secret(torchpick(*command.split(), "--cpu", "-v", env=env), torchpick.cache)


@pytest.mark.parametrize("password", ["{}/x", "x/{}", "x {}", "x#{}", "x?{}", 'x"{}'])
def test_mistyped_login_is_not_shown(install, index, password):
    url = with_login(index.torch_url, "user:" + password.format(SECRET))
    assert_no_secret(install("--torch-index", url, "--offline", status=None))


@pytest.mark.parametrize(
    "form", ["http://CORP\\me:{}/x@", "htps://CORP\\me:{}@", "http://me:{}/ x@", "me:{}@"]
)
@pytest.mark.parametrize(
    "words", ["install --torch-index", "install --find-links", "install -r", "inspect"]
)
def test_an_address_that_is_refused_shows_no_login(torchpick, venv, index, form, words):
    address = form.format(SECRET) + index.url.removeprefix("http://") + "/a-1-py3-none-any.whl"
    env = {"VIRTUAL_ENV": venv.path, "TORCHPICK_CPU": 1}
    result = torchpick(*words.split(), address, "-v", "--json", env=env, status=2)
    assert result.json["error"]["status"] == 2
    assert_no_secret(result)


def test_a_login_among_several_find_links_is_not_shown(install, index):
    url = with_login(f"{index.flat_url}/cpu/", f"CORP\\me:{SECRET}")
    assert_no_secret(install("--dry-run", env={"PIP_FIND_LINKS": f"/absent {url}"}))
    assert logins_sent(index, "^/flat/cpu/$") == {f"CORP\\me:{SECRET}"}


def serve_filelock(index, page: str) -> None:
    folder, _, file = index.wheel_url(r"^filelock-3\.32", "simple").rpartition("/")
    body = page.format(folder=folder, with_login=with_login(folder), file=file).encode()
    index.inject("/filelock/$", body=body, headers={"Content-Type": "text/html"})


def test_a_login_in_a_pages_base_is_not_kept(install, torchpick, venv, index):
    serve_filelock(index, '<base href="{with_login}/"><a href="{file}">')
    assert_no_secret(install(), torchpick.cache, venv.path)
    assert logins_sent(index, r"/filelock-.*\.whl$") == {f"user:{SECRET}"}


def test_a_signed_link_is_not_exported_in_a_useless_form(torchpick, index):
    serve_filelock(index, f'<a href="{{folder}}/{{file}}?sig={SECRET}">')
    refused = torchpick("export", "--cpu", "--format", "pylock", status=1)
    assert not refused.stdout and "--format requirements" in refused.stderr
    assert_no_secret(refused)
    assert "filelock==3.32" in torchpick("export", "--cpu", "--format", "requirements").stdout


def test_signed_addresses_are_not_shown_or_kept(install, torchpick, venv, index):
    signed = index.origins["files"] + "{path}?X-Amz-Signature=" + SECRET
    index.inject(host="pages", redirect=signed)
    index.inject(host="files", when=lambda request: "?" not in request.path, redirect=signed)
    index.inject(r"/torch-.*\.whl\?", status=500, times=1)
    result = install()
    assert "X-Amz-Signature=****" in result.stderr
    assert_no_secret(result, torchpick.cache, venv.path)
