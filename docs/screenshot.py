"""Take inspect.png, of the shipped model's page for article.txt. It needs the test extra and Chromium.

python docs/screenshot.py
"""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import ntsumm

DOCS = Path(__file__).parent

trace = ntsumm.load().trace((DOCS / "article.txt").read_text("utf-8"))

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    trace.save(path := Path(folder, "page.html"))
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(
        viewport={"width": 1140, "height": 560}, device_scale_factor=1.5, reduced_motion="reduce"
    )
    page.goto(path.as_uri())
    page.locator(".nt-line").last.hover()
    picture = Image.open(io.BytesIO(page.screenshot()))
picture.quantize(256, Image.Quantize.FASTOCTREE).save(DOCS / "inspect.png", optimize=True)
