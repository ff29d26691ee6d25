"""A real browser, signed in as an admin."""

import shutil
import uuid

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
PASSWORD = "a long password"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        yield launched
        launched.close()


@pytest.fixture
def blank_page(browser):
    """It agrees to every question, and lists them as `questions`."""
    page = browser.new_page(viewport={"width": 1280, "height": 800}, timezone_id="Asia/Tokyo")
    page.questions, faults = [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (page.questions.append(dialog.message), dialog.accept()))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def page(blank_page, client):
    """Its `user` is the admin's name, and `open` goes to a page of the console."""
    page, account = blank_page, {"name": f"admin-{uuid.uuid4().hex[:6]}", "password": PASSWORD}
    client.call("PUT", "users", account["name"], json=account | {"role": "admin"})
    assert page.request.post(f"{client.url}/v1/login", data=account).ok
    page.user, page.open = account["name"], lambda route: page.goto(f"{client.url}/#/{route}")
    return page
