"""Headless Chromium and Firefox, for the tests of the report and for the benchmark."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.file_detector import UselessFileDetector
from selenium.webdriver.support.wait import WebDriverWait

from marionette import Marionette

HEIGHT = 1000

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]

# A canvas is painted in the frame after the one that gives it a size.
AFTER_PAINTING = """
const next = (left) => (left ? requestAnimationFrame(() => next(left - 1)) : arguments[0]());
next(3);
"""


class Browser:
    driver: Any

    def close(self) -> None:
        self.driver.quit()

    def open(self, file: Path, fragment: str = "", ready: str = "main > *") -> None:
        self.driver.get("about:blank")
        self.driver.get(f"{file.resolve().as_uri()}#{fragment}")
        self.wait_until(lambda: self.all(ready))

    def wait_until(self, condition: Callable[[], object]) -> None:
        WebDriverWait(self.driver, 60, 0.02).until(lambda _: condition())
        self.settle()

    def settle(self) -> None:
        self.driver.execute_async_script(AFTER_PAINTING)

    def all(self, selector: str) -> Any:
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector: str) -> Any:
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def errors(self) -> list[str]:
        """What the page complained of since the last call."""
        raise NotImplementedError

    def requests(self) -> list[str]:
        """The addresses that it asked for since the last call, if the browser tells."""
        return []


class Chromium(Browser):
    def __init__(self, chromium: str, chromedriver: str, width: int = 1280) -> None:
        options: Any = webdriver.ChromeOptions()
        options.binary_location = chromium
        for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(service=Service(chromedriver), options=options)
        self.resize(width)

    def resize(self, width: int) -> None:
        metrics = {"width": width, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def errors(self) -> list[str]:
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self) -> list[str]:
        events = [
            json.loads(line["message"])["message"] for line in self.driver.get_log("performance")
        ]
        sent = [event for event in events if event["method"] == "Network.requestWillBeSent"]
        return [event["params"]["request"]["url"] for event in sent]


class Firefox(Browser):
    def __init__(self, firefox: str) -> None:
        self.marionette = Marionette(firefox)
        remote: Any = webdriver.Remote
        self.driver = remote(self.marionette, options=webdriver.FirefoxOptions())
        self.driver.file_detector = UselessFileDetector()

    def resize(self, width: int) -> None:
        self.driver.set_window_rect(width=width, height=HEIGHT)

    def errors(self) -> list[str]:
        return self.marionette.errors()

    def close(self) -> None:
        self.marionette.close()
