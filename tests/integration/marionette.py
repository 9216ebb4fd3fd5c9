"""Lets Selenium drive headless Firefox without geckodriver, which Debian doesn't have.

Firefox's own protocol, Marionette, has WebDriver's commands under other names. A message is its
length, a colon, and JSON.
"""

import json
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from selenium.common.exceptions import WebDriverException

COMMANDS = {
    "newSession": "NewSession",
    "get": "Navigate",
    "goBack": "Back",
    "refresh": "Refresh",
    "findElement": "FindElement",
    "findElements": "FindElements",
    "findChildElements": "FindElements",
    "w3cExecuteScript": "ExecuteScript",
    "w3cExecuteScriptAsync": "ExecuteAsyncScript",
    "clickElement": "ElementClick",
    "clearElement": "ElementClear",
    "sendKeysToElement": "ElementSendKeys",
    "getElementText": "GetElementText",
    "getElementTagName": "GetElementTagName",
    "getElementRect": "GetElementRect",
    "getElementAttribute": "GetElementAttribute",
    "getElementValueOfCssProperty": "GetElementCSSValue",
    "isElementSelected": "IsElementSelected",
    "isElementEnabled": "IsElementEnabled",
    "actions": "PerformActions",
    "setWindowRect": "SetWindowRect",
    "screenshot": "TakeScreenshot",
    "w3cGetAlertText": "GetAlertText",
    "w3cSetAlertValue": "SendAlertText",
    "w3cAcceptAlert": "AcceptAlert",
}

PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "dom.ipc.processPrelaunch.enabled": False,
    # A page's errors go to the output.
    "devtools.console.stdout.content": True,
    "toolkit.legacyUserProfileCustomizations.stylesheets": True,
}

# Without this, a window is at least 500 pixels wide.
WINDOW_STYLE = ":root { min-width: 0 !important } #navigator-toolbox { display: none !important }"


class Marionette:
    """A command executor for selenium.webdriver.Remote."""

    def __init__(self, firefox: str) -> None:
        self.profile = Path(tempfile.mkdtemp(prefix="profctl-firefox."))
        (self.profile / "user.js").write_text(
            "".join(f'user_pref("{key}", {json.dumps(v)});\n' for key, v in PREFERENCES.items())
        )
        (self.profile / "chrome").mkdir()
        (self.profile / "chrome" / "userChrome.css").write_text(WINDOW_STYLE)
        with (self.profile / "output").open("w") as output:
            self.process = subprocess.Popen(
                [firefox, "--headless", "--marionette", "--no-remote", "--profile", self.profile],
                stdout=output,
                stderr=output,
                env={"HOME": str(self.profile), "PATH": "/usr/bin:/bin"},
            )
        self.output = (self.profile / "output").open()
        try:
            self.stream = socket.create_connection(("127.0.0.1", self.port()), 120).makefile("rwb")
            self.receive()
        except BaseException:
            self.close()
            raise

    def port(self) -> int:
        file = self.profile / "MarionetteActivePort"
        deadline = time.monotonic() + 120
        while not (file.exists() and file.read_text()):
            assert self.process.poll() is None and time.monotonic() < deadline, self.output.read()
            time.sleep(0.05)
        return int(file.read_text())

    def receive(self) -> Any:
        length = b""
        while (digit := self.stream.read(1)) not in (b":", b""):
            length += digit
        return json.loads(self.stream.read(int(length)) or b"")

    def execute(self, command: str, parameters: dict[str, Any]) -> dict[str, Any]:
        if command == "findChildElements":
            parameters["element"] = parameters.pop("id")
        if command == "newSession":
            parameters = {"unhandledPromptBehavior": "ignore"}
        message = json.dumps([0, 1, f"WebDriver:{COMMANDS[command]}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        if error:
            raise WebDriverException(f"{error['error']}: {error['message']}")
        is_wrapped = isinstance(result, dict) and result.keys() == {"value"}
        return result if is_wrapped else {"value": result}

    def errors(self) -> list[str]:
        """Those of pages, rather than of Firefox itself, since the last call."""
        ours = ("JavaScript error: data:", "JavaScript error: file:")
        return [line[-300:] for line in self.output.readlines() if line.startswith(ours)]

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()
        self.output.close()
        shutil.rmtree(self.profile, ignore_errors=True)
