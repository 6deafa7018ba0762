"""Pages in a real browser, which may reach no network."""

import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver

AWKWARD_NAMES = [
    '</script><img src=x onerror="window.hacked=1">',
    "=1+1 {{ 7*7 }} &amp; 'ü'",
    "猫 קטן",
]
AWKWARD_STEM = "=a <b id='hacked'> \"{{x}}\" #1 %20 é"


@contextmanager
def chromium():
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser and driver):
        pytest.skip("chromium and chromedriver are not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    for flag in "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage":
        options.add_argument(flag)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    for part in "background-networking", "component-update", "sync":
        options.add_argument(f"--disable-{part}")
    options.add_argument("--remote-debugging-pipe")
    options.add_argument("--window-size=1200,900")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as window:
        yield window
        # A script's error, or a request that the page's own policy stopped, is logged here.
        # So is each refusal by a test's own server, which the page must show.
        entries = window.get_log("browser")
        assert [x for x in entries if x["source"] != "network" or "/api/" not in x["message"]] == []
