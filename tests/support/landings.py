"""Authors that commit, and the landings of their work."""

from tests.support.instance import git, until


def writes(name, text="new"):
    return f"SH mkdir -p $(dirname {name}) && echo {text} > {name} && git add -A && git commit -qm 'Write {name}'"


def author(mosaic, repo, name, file=None, text="new", *options):
    mosaic("start", name, "--repo", repo, *options, "-m", writes(file or name, text))


def landing_in(mosaic, name, state):
    return until(lambda: (landing := mosaic.thread(name)["landing"]) and landing["state"] == state and landing)


def subjects(repo):
    return git(repo, "log", "--format=%s").split("\n")


def requests_to(mosaic, name):
    return [row["text"] for row in mosaic("log", name) if row["from"] == "(mosaic)"]


def shown(mosaic, name, *options):
    lines = mosaic("diff", name, *options)["diff"].split("\n")
    return [line.rpartition(" b/")[2] for line in lines if line.startswith("diff --git")]


def files(repo, branch="main"):
    return git(repo, "ls-tree", "-r", "--name-only", branch).split()
