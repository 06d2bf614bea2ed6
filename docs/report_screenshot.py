"""Makes docs/report.png again, from the generated sample: python -m docs.report_screenshot"""

import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import trajlake
from tests.html.pages import CHROMIUM_FLAGS, Visit, card, cli
from tests.shared import ROOT

WIDTH = 1280


def main():
    chromium = shutil.which("chromium") or sys.exit("needs chromium on PATH")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        lake, report = Path(folder, "lake"), Path(folder, "report.html")
        trajlake.run(ROOT / "data/sample", lake, direct=True, workers=1)
        cli("report", report, "--lake", lake)
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        page = Visit(browser, report, WIDTH, device_scale_factor=1.25).page
        last = card(page, "Token share by kind").bounding_box()
        top = {"x": 0, "y": 0, "width": WIDTH, "height": last["y"] + last["height"] + 14}
        page.screenshot(path=ROOT / "docs/report.png", full_page=True, clip=top)


if __name__ == "__main__":
    main()
