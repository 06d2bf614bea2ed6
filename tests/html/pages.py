"""Drives the commands, and a page in Chromium."""

import contextlib
import io
from urllib.parse import urljoin

from trajlake.cli import main

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def cli(*arguments, status=0):
    """What the command prints: standard output, or standard error if it is to fail."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            assert (stop.code or 0) == status, err.getvalue()
    return (err if status else out).getvalue()


class Visit:
    """Opens a file, or an address of the server. Asking for anything else is a fault."""

    def __init__(self, browser, target, width=1280, **options):
        self.faults = []
        url = target if isinstance(target, str) else target.as_uri()
        own = urljoin(url, "/") if isinstance(target, str) else url
        self.page = browser.new_page(viewport={"width": width, "height": 900}, **options)
        self.page.set_default_timeout(60_000)
        self.page.on("console", lambda line: line.type == "error" and self._note(line.text))
        self.page.on("pageerror", self._note)
        self.page.on("request", lambda sent: sent.url.startswith(own) or self._note(sent.url))
        self.page.goto(url)

    def _note(self, fault):
        self.faults.append(str(fault))

    def close(self):
        self.page.close()
        return self.faults


def card(page, title):
    return page.locator("figure", has=page.get_by_role("heading", name=title, exact=True))


def narrow_to_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 800})


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def assert_markup_stayed_text(page):
    assert page.evaluate("window.ran") is None
    assert page.locator("img, svg, a[href^=planted], script:not(body > script)").count() == 0
