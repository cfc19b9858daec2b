"""Secrets and conflict markers in commits. Every secret here is made up, and put together so that no scanner trips."""

import pytest

from launcher.git.land.alarms import find_markers, find_secrets
from launcher.git.land.secrets import Secret, credentials_in, secrets_in_file
from tests.support.instance import commit, git

GIVEN = Secret("correct-horse-9", "the value of DB_PASSWORD in the copied .env")
KEY_LINE = "MIIE" + "Ab3d" * 15
MARKED = f"{'<' * 7} HEAD\nmine\n{'=' * 7}\ntheirs\n{'>' * 7} 1234567 (Write a)\n"


@pytest.mark.parametrize(
    ("line", "secrets"),
    [
        ("DB_PASSWORD=hunter2", ["hunter2"]),
        ('export API_KEY="two words here" # old\r', ["two words here"]),
        ("DATABASE_URL=postgres://app:s3cr%40t@localhost:5432/app", ["s3cr%40t", "s3cr@t"]),
        ('{"Authorization": "Bearer a1b2c3d4e5f6a7b8c9d0", "port": 80}', ["a1b2c3d4e5f6a7b8c9d0"]),
        ("  secret_key_base: 'abc-def-ghi-jk1'", ["abc-def-ghi-jk1"]),
        ("STRIPE=zz_a1b2c3d4e5f6a7b8c9d0", ["a1b2c3d4e5f6a7b8c9d0"]),
        ("SECRET=correcthorse", ["correcthorse"]),
        ("SORT_KEY=created_at\nAUTH=disabled\nCACHE_KEY=user-profile", []),
        ("URL=postgres://test_user:test_user@localhost/test", []),
        ("CONN=Server=db;User Id=sa;Password=Sql9Pw!77zq;", ["Sql9Pw!77zq"]),
        ("machine example.org login me password N3trcPw_81z", ["N3trcPw_81z"]),
        ("PIN_PASSWORD=8492017365\nMAX_TOKENS=10000000", ["8492017365"]),
        ("a1b2c3d4e5f6a7b8c9d0", ["a1b2c3d4e5f6a7b8c9d0"]),
        ("DB_HOST=localhost\nNODE_ENV=development\nPORT=3000\nDEBUG=true", []),
        ("DB_PASSWORD=postgres\nDATABASE_URL=postgres://postgres:password@localhost/app_development", []),
        ("AUTH_URL=https://auth.example.org/oauth2/token\nTOKEN_TTL=3600000\nSSH_KEY=~/.ssh/id_ed25519", []),
        ("MODEL=claude-sonnet-4-5-20250929\nAPI_KEY=your-key-here\nSECRET=${OTHER}\nAPI_TOKEN=", []),
    ],
)
def test_secrets_are_told_from_ordinary_values(line, secrets):
    assert sorted({each.value for each in secrets_in_file(line, ".env", holds_settings=True)}) == sorted(secrets)


@pytest.mark.parametrize(
    "credential",
    ["ghp" + "_" + "a1" * 18, "AK" + "IA" + "A1" * 8, "sk-" + "ant-api03-" + "a1" * 45, "sk" + "_live_" + "a1" * 12],
)
@pytest.mark.parametrize("place", [0, 7990, 20_000])
def test_a_credential_is_known_by_its_shape_wherever_it_stands(credential, place):
    assert [each.value for each in credentials_in(f"{' ' * place}token = '{credential}'\n")] == [credential]


def test_a_prefix_in_the_middle_of_encoded_data_is_no_credential():
    assert not list(credentials_in("iVBORw0" + "AK" + "IA" + "A" * 30))


def test_a_private_key_is_more_than_its_heading():
    heading = "-----BEGIN RSA " + "PRIVATE KEY-----"
    assert not list(credentials_in(f"if text.startswith('{heading}'):"))
    assert [each.value for each in credentials_in(f"{heading}\n{KEY_LINE}\n")] == [KEY_LINE]


async def alarm_of(thread, method="rebase"):
    combined = await thread.combine(method)
    under = [combined.base]
    secrets = await find_secrets(thread.mirror.git, combined.commit, under, under, [GIVEN])
    return secrets or await find_markers(thread.mirror.git, combined.base, combined.commit)


async def test_a_secret_counts_although_a_later_commit_deletes_it(thread):
    commit(thread.clone, "settings.py", f"PASSWORD = '{GIVEN.value}'\n")
    commit(thread.clone, "settings.py", "PASSWORD = None\n")
    for method in ("rebase", "merge"):
        alarm = await alarm_of(thread, method)
        assert f"{GIVEN.what} in settings.py" in alarm and GIVEN.value not in alarm
    assert await alarm_of(thread, "squash") is None  # That one commit never had it.


async def test_a_secret_is_found_in_a_binary_file_and_in_a_message(thread):
    commit(thread.clone, ".gitattributes", "* -diff\n")
    commit(thread.clone, f"{GIVEN.value}.db", f"\0{'.' * (1 << 20)}"[:-8] + GIVEN.value)
    git(thread.clone, "commit", "-q", "--amend", "-m", "Add a database")
    assert "in [secret].db" in await alarm_of(thread)
    git(thread.clone, "reset", "-q", "--hard", "HEAD^")
    git(thread.clone, "commit", "-q", "--amend", "-m", f"Use {GIVEN.value}")
    assert "in the message of" in await alarm_of(thread)


async def test_what_the_branch_holds_already_is_no_alarm(source, thread):
    commit(source, "example", f"{GIVEN.value}\n{MARKED}")
    await thread.sync()
    git(thread.clone, "merge", "-q", "origin/main")
    commit(thread.clone, "example", f"{GIVEN.value}\n{MARKED}more\n")
    commit(thread.clone, "other", f"{GIVEN.value}\n")
    commit(thread.clone, "README.rst", f"Heading\n{'=' * 7}\n{'>' * 8} quoted\n")
    assert await alarm_of(thread) is None


@pytest.mark.parametrize("text", [MARKED, MARKED.replace("\n", "\r\n"), MARKED.partition("theirs\n")[2]])
async def test_conflict_markers_count_until_they_are_resolved(thread, text):
    commit(thread.clone, "a", text)
    assert "markers are committed in a." in await alarm_of(thread)
    commit(thread.clone, "a", "both\n")
    assert await alarm_of(thread) is None
