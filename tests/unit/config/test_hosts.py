import pytest

from launcher.config.hosts import HostPort, is_allowed, is_public, may_connect, parse_rules

RULES = parse_rules(["PyPI.org.", "*.npmjs.org", "db.example.org:5432", "10.0.0.5", "[0::1]:8000", "@go", "*.0.0.7"])


@pytest.mark.parametrize(
    ("host", "port", "allowed"),
    [
        ("pypi.org", 443, True),
        ("pypi.org", 80, True),
        ("pypi.org", 22, False),
        ("www.pypi.org", 443, False),
        ("pypi.org.example.org", 443, False),
        ("a.b.npmjs.org", 443, True),
        ("npmjs.org", 443, False),
        ("notnpmjs.org", 443, False),
        ("db.example.org", 5432, True),
        ("db.example.org", 443, False),
        ("::1", 8000, True),
        ("proxy.golang.org", 443, True),
    ],
)
def test_rules(host, port, allowed):
    assert is_allowed(RULES, HostPort(host, port)) is allowed


@pytest.mark.parametrize(
    "entry", ["", "*", "a.*.org", "http://a.org", "a.org/x", "a.org:0", "a.org:65536", "@ruby", "a b", "[:::]"]
)
def test_a_malformed_entry_is_refused(entry):
    with pytest.raises(ValueError):
        parse_rules([entry])


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "127.9.9.9", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1"),
        *("224.0.0.1", "255.255.255.255", "::", "::1", "fe80::1", "fec0::1", "fd00::1", "ff02::1"),
        *("::ffff:127.0.0.1", "::10.0.0.1", "64:ff9b::10.0.0.1", "2002:7f00:1::"),
    ],
)
def test_addresses_that_are_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", ["1.1.1.1", "2606:4700::1111", "::ffff:1.1.1.1", "64:ff9b::1.1.1.1"])
def test_public_addresses(address):
    assert may_connect([], HostPort(address, 443))


def test_a_private_address_must_itself_be_listed_with_its_port():
    places = [HostPort("10.0.0.5", 443), HostPort("10.0.0.5", 22), HostPort("10.0.0.6", 443), HostPort("10.0.0.7", 443)]
    assert [may_connect(RULES, place) for place in places] == [True, False, False, False]


@pytest.mark.parametrize(
    ("preset", "host", "allowed"),
    [
        ("@npm", "repo.yarnpkg.com", True),
        ("@npm", "nodejs.org", True),
        ("@python", "releases.astral.sh", True),
        ("@github", "lfs.github.com", True),
        ("@github", "github-cloud.githubusercontent.com", True),
        ("@github", "github-cloud.s3.amazonaws.com", True),
        ("@github", "other.s3.amazonaws.com", False),
        ("@go", "storage.googleapis.com", False),
    ],
)
def test_a_preset_has_its_tools_hosts_and_no_storage_that_anyone_can_rent(preset, host, allowed):
    assert is_allowed(parse_rules([preset]), HostPort(host, 443)) is allowed
