"""The console's pages. Each is a function that asks the supervisor, and a template that shows the answers."""

from launcher.web.pages import board, home, report, review, thread

ALL = [*home.PAGES, *thread.PAGES, *review.PAGES, *board.PAGES, *report.PAGES]
