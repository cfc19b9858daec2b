"""What a project's `prepare` saves: a copy of the dependencies, against installing them."""

import base64
import hashlib
import io
import json
import operator
import random
import statistics
import tarfile
from functools import partial

from fixtures import pinned
from fixtures.file_server import FileServer
from tests.soak.benchmarks.measure import Row, process, timed
from tests.support.instance import commit, git, until

PACKAGES, FILES_EACH, ROUNDS = 400, 18, 5
"""With the sizes below, that is about the node_modules of Express, React, ESLint, Jest and TypeScript."""
LINE = "npm ci --no-audit --no-fund --no-update-notifier --prefer-offline"


def publish(folder, url):
    """Writes the packages' tarballs, and returns a package.json and a lock file that want them all."""
    chance, locked = random.Random(1), {}
    source = "".join(f"exports.f{n} = (a, b) => a * {chance.getrandbits(24)} + b;\n" for n in range(50_000)).encode()
    for name in (f"package-{number}" for number in range(PACKAGES)):
        files = {"package.json": json.dumps({"name": name, "version": "1.0.0"}).encode()}
        for number in range(FILES_EACH - 1):
            start, size = chance.randrange(len(source) // 2), int(chance.lognormvariate(7.8, 1.6))
            files[f"{('', 'lib/', 'lib/')[number % 3]}part-{number}.js"] = source[start : start + size]
        with tarfile.open(tarball := folder / f"{name}.tgz", "w:gz", compresslevel=1) as archive:
            for path, content in files.items():
                (member := tarfile.TarInfo(f"package/{path}")).size = len(content)
                archive.addfile(member, io.BytesIO(content))
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(tarball.read_bytes()).digest()).decode()
        locked[f"node_modules/{name}"] = {"version": "1.0.0", "resolved": f"{url}/{name}.tgz", "integrity": integrity}
    manifest = {"name": "app", "dependencies": {path.partition("/")[2]: "1.0.0" for path in locked}}
    return manifest, {"name": "app", "lockfileVersion": 3, "packages": {"": manifest, **locked}}


def prepared(mosaic):
    """The dependencies' share of a start or a check is its time less that of the same in a project without any."""
    (repo := mosaic.folder / "app").mkdir()
    (tarballs := mosaic.folder / "registry").mkdir()
    git(repo, "init", "-q")
    with FileServer(tarballs) as registry:
        for name, content in zip(("package.json", "package-lock.json"), publish(tarballs, registry.url), strict=True):
            commit(repo, name, json.dumps(content))
        commit(repo, ".gitignore", "node_modules\n")
        install = process(mosaic, "/bin/sh", "-c", f"cd {repo} && {LINE}")
        install()
        mosaic.environment["PATH"] = f"{pinned.node().parent}:/usr/bin:/bin"
        sandbox = {
            "allowHosts": [registry.url.removeprefix("http://")],
            "readOnly": [str(pinned.node().parents[1])],
        }
        prepare = {"run": LINE, "files": ["package.json", "package-lock.json"]}
        check = f"test -s node_modules/package-{PACKAGES - 1}/package.json"
        projects = {"app": {"prepare": prepare, "check": check}, "bare": {"check": "test -s package.json"}}
        mosaic.configure(sandbox=sandbox, projects=projects)
        mosaic("start", "first", "--repo", repo, "--project", "app")

    def until_deleted():
        until(lambda: not any((mosaic.root / "scratch").iterdir()), seconds=300, pause=0.005)

    def costs(client, project):
        """The milliseconds of a new thread's start, of its check, and of the deletion that follows the result."""
        thread, results = f"{project}-{len(table)}", []
        started = timed(partial(client.start, thread, repo=str(repo), project=project))
        checked = timed(lambda: results.append(client.check(thread, again=True)))
        assert results[0]["ok"], results
        return started, checked, checked + timed(until_deleted)

    table = []
    uninstall = process(mosaic, "rm", "-r", repo / "node_modules")
    uninstall()
    with mosaic.client() as client:
        for _ in range(ROUNDS):
            installed = timed(install)
            theirs = (installed, installed + timed(uninstall))
            table.append([*theirs, *map(operator.sub, costs(client, "app"), costs(client, "bare"))])
    npm, npm_and_rm, start, check, check_and_rm = map(statistics.median, zip(*table, strict=True))
    yield Row(f"a second thread's dependencies, {PACKAGES * FILES_EACH:,} files", start, "`npm ci`, warm cache", npm)
    yield Row("a check's", check, "the same", npm)
    yield Row("a check's, with their deletion after its result", check_and_rm, "`npm ci` and `rm -r`", npm_and_rm)
