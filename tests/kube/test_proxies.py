import os

import pytest

from extender.kube.auth.proxies import proxy_for


@pytest.fixture(autouse=True)
def one_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("https_proxy", "proxy.test:3128")


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        ("", "127.0.0.2 localhost [::1]", "a.test"),
        ("*", "a.test 10.0.0.1", ""),
        ("b.test, *", "a.test", ""),
        ("corp.test", "corp.test API.corp.test", "notcorp.test"),
        (".corp.test", "api.corp.test", "corp.test"),
        ("*.Corp.test", "a.b.corp.test", "corp.test notcorp.test"),
        ("a.test:6443,b.test:443", "a.test", "b.test"),
        ("10.96.0.0/12, fd00::/8", "10.96.0.1 [fd00::1]", "10.0.0.1 [fc00::1]"),
        ("10.0.0.1:6443,10.0.0.2:1,[fd00::1]:6443,fd00::2", "10.0.0.1 [fd00::1] [fd00::2]", "10.0.0.2"),
    ],
)
def test_no_proxy_means_what_it_means_to_kubectl(monkeypatch, no_proxy, direct, proxied):
    monkeypatch.setenv("no_proxy", no_proxy)
    expected = dict.fromkeys(direct.split()) | dict.fromkeys(proxied.split(), "http://proxy.test:3128")
    assert {host: proxy_for(f"https://{host}:6443") for host in expected} == expected


def test_the_kubeconfig_comes_first_and_then_upper_case(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "https://upper.test")
    assert proxy_for("https://a.test") == "https://upper.test"
    assert proxy_for("http://a.test") is None
    assert proxy_for("https://localhost", "http://own.test") == "http://own.test"


def test_socks_is_refused_by_its_setting_only_where_it_would_be_used(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "socks5://proxy.test")
    assert proxy_for("https://localhost") is None
    with pytest.raises(ValueError, match=r"HTTPS_PROXY .* SOCKS"):
        proxy_for("https://a.test")
