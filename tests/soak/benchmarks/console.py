"""How long the console's pages take to show when there is much to show."""

from tests.soak.benchmarks.measure import Row, in_turn
from tests.support.browser import SIZES, chromium, serving
from tests.support.instance import commit, git

MODULE = 'def greet_&(name):\\n    """Say hello."""\\n    return f"Hello, {name}!" * &\\n'
ANSWER = "SH printf '%s\\n' '**Done.** I changed `greet`:' '' '- one thing' '- another' '' '```python' 'x = {}' '```'"


def pages(mosaic):
    (repo := mosaic.home / "repo").mkdir()
    git(repo, "init", "--quiet")
    commit(repo, "README.md")
    mosaic("start", "change", "--repo", repo)
    write = f"for n in $(seq 100); do seq 50 | sed 's/.*/{MODULE}/' > module_$n.py; done"
    mosaic.ask("change", f"SH {write}; git add --all; git commit --quiet --message 'Add the modules'")
    assert "20000 insertions" in mosaic("diff", "change", "--stat")["diff"]
    with mosaic.client() as client:
        client.start("talk")
        for number in range(5000):
            client.ask("talk", ANSWER.format(number) if number >= 4900 else "hi")
        for name in map(str, range(198)):
            client.start(name)
            client.stop(name)
    with serving(mosaic) as console, chromium() as browser:
        page = browser.new_page(viewport=SIZES["desktop"], base_url=console.root)
        page.goto(console.url)

        def show(address):
            assert page.goto(f".{address}").ok
            page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

        for work, address in (
            ("the console's home page with 200 threads, until it is drawn", "/"),
            ("its page of a conversation of 10,000 messages", "/threads/talk"),
            ("its page of a diff of 20,000 lines", "/threads/change/review"),
        ):
            yield Row(work, *in_turn(lambda address=address: show(address), rounds=5))
