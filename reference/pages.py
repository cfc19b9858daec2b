"""The pages of the reference, by their file names."""

from pathlib import Path

from reference import api, commands, config, harnesses, limits, rules, states, views

FOLDER = Path(__file__).parents[1] / "docs/reference"
_MARK = "<!-- `make reference` writes this page from the source. Edit the source, and not the page. -->"


def all_pages() -> dict[str, str]:
    pages = {
        "commands.md": commands.page(),
        "config.md": config.page(),
        "api.md": api.page(),
        "json.md": views.page(),
        "states.md": states.page(),
        "errors.md": states.errors_page(),
        "limits.md": limits.page(),
        "harnesses.md": harnesses.page(),
        "rules.md": rules.page(),
    }
    return {name: "\n\n".join([_MARK, *filter(None, blocks)]) + "\n" for name, blocks in pages.items()}
