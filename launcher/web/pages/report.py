"""The report page."""

from launcher.web.pages.page import Page

PAGES: list[Page] = []
