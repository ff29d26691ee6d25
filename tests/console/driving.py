"""What a person does in the console."""

import os
from pathlib import Path

from helpers import eventually
from playwright.sync_api import expect


def look(page, name):
    """Nothing may stick out at a phone's width. CABINET_SCREENSHOTS names a folder for pictures."""
    for label, width in (("phone", 380), ("desktop", 1280)):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        if folder := os.environ.get("CABINET_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}-{label}.png"), full_page=True)


def button(page, name):
    return page.get_by_role("button", name=name).first


def type_in(page, label, text):
    page.get_by_label(label, exact=True).first.click()
    page.keyboard.press("Control+a")
    page.keyboard.type(text)


def fill_in(page, submit, **fields):
    for label, value in fields.items():
        page.get_by_label(label.replace("_", " ")).first.fill(value)
    button(page, submit).click()


def sees(page, text):
    expect(page.get_by_text(text).locator("visible=true").first).to_be_visible()


def until(page, check):
    """Waits as `eventually` does, while the page's questions get their answers."""
    return eventually(lambda: page.wait_for_timeout(1) or check())


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def may_decide(page):
    expect(button(page, "Void")).to_be_enabled()


def as_file(name, data):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def hold_back(page, pattern):
    """Holds the matching requests, as a slow link would, and lists them."""
    held = []
    page.route(pattern, lambda route: held.append(route))
    return held


def let_through(page, held):
    until(page, lambda: held)
    held.pop(0).continue_()
