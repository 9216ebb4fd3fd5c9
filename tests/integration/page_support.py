"""Fixtures and helpers for the tests of pages. conftest.py makes the fixtures known."""

import contextlib
import os
import re
import tempfile

import pytest

import harness
from harness import profctl, profctl_json

try:
    from selenium.webdriver import ActionChains, Keys  # noqa: F401
    from selenium.webdriver.support.select import Select  # noqa: F401

    import browser
except ImportError:
    browser = Keys = Select = None

HOSTILE = "</script><img src=x onerror=alert(1)>&amp;"
PRINTER = "shop::operator<<(std::ostream&, shop::Receipt const&)"
VIEWS = ["summary", "timeline", "flame", "functions", "sizes", "compare"]
SCREENS = ["chromium-1280", "chromium-420", "firefox-1280", "firefox-420"]

# CI and the long form run each test on all screens. Otherwise most tests get one, and a few two.
EVERY_SCREEN = harness.LONG or os.environ.get("CI")
two_screens = pytest.mark.parametrize(
    "page", SCREENS if EVERY_SCREEN else SCREENS[::3], indirect=True
)

BRING_INTO_VIEW = """
const [target, x, y] = arguments;
const top = () => target.getBoundingClientRect().y + y;
if (top() < 150 || top() > innerHeight - 50) scrollBy(0, top() - innerHeight / 2);
return target.getBoundingClientRect().toJSON();
"""

TABLE_VALUES = """
const rows = document.querySelectorAll(`${arguments[0]} tbody tr`);
return [...rows].map((row) => [...row.cells].map((cell) => cell.dataset.value ?? null));
"""


@contextlib.contextmanager
def recorder(folder):
    """Runs profctl in a folder, for fixtures that outlive a test."""
    with tempfile.TemporaryDirectory(prefix="profctl-test.") as runtime:
        environment = {**os.environ, "PROFCTL_RUNTIME_DIR": runtime, "DEBUGINFOD_URLS": ""}
        yield lambda *arguments: profctl(*arguments, cwd=folder, env=environment)


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """A folder with the recordings "before" and "after", and the report of both."""
    folder = tmp_path_factory.mktemp("shop")
    with recorder(folder) as command:
        for name, flags in [("before", []), ("after", ["-DREGRESSED"])]:
            command("run", "-o", name, "--", harness.target("shop.cc", *flags), 2, HOSTILE)
        command("report", "after", "--baseline", "before", "--sources", "-o", "report.html")
    return folder


@pytest.fixture(scope="session")
def episodes(tmp_path_factory):
    """A folder with "rec", a process tree under a wrapper, and its report."""
    folder = tmp_path_factory.mktemp("episodes")
    with recorder(folder) as command:
        command("run", "-o", "rec", "--", "env", harness.target("episodes.c"))
        command("report", "rec", "-o", "report.html")
    return folder


@pytest.fixture(scope="session")
def browsers():
    """Gives a browser by its name, and starts it the first time."""
    if not browser:
        harness.unavailable("python3-selenium")
    started = {}

    def get(name):
        if name == "chromium" and name not in started:
            started[name] = browser.Chromium(harness.need("chromium"), harness.need("chromedriver"))
        elif name not in started:
            started[name] = browser.Firefox(harness.need("firefox-esr"))
        return started[name]

    yield get
    for one in started.values():
        one.close()


@pytest.fixture(params=SCREENS if EVERY_SCREEN else SCREENS[:1])
def page(request, browsers):
    """A browser. No test may cause an error in it, or a request beyond the file itself."""
    name, width = request.param.split("-")
    window = browsers(name)
    window.driver.get("about:blank")
    window.resize(int(width))
    window.errors(), window.requests()
    yield window
    assert window.driver.execute_script("return innerWidth") == int(width)
    assert window.errors() == []
    beyond = [url for url in window.requests() if not url.startswith(("data:", "about:"))]
    assert all(re.fullmatch(r"file://.*\.(html|svg)", url) for url in beyond), beyond


def click(page, selector, text=None):
    found = [one for one in page.all(selector) if text is None or text in one.text]
    page.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", found[0])
    found[0].click()
    page.settle()


def point_at(page, selector, x, y):
    """Moves the mouse to a place in an element, and returns the actions for more."""
    target = page.one(selector)
    box = page.driver.execute_script(BRING_INTO_VIEW, target, x, y)
    actions = ActionChains(page.driver, duration=0)
    actions.w3c_actions.pointer_action.move_to_location(int(box["x"] + x), int(box["y"] + y))
    actions.w3c_actions.key_action.pause()
    return actions


def press(page, *keys):
    ActionChains(page.driver).send_keys(*keys).perform()
    page.settle()


def figures(page, selector):
    pairs = page.all(f"{selector} .figures div")
    return dict(pair.text.rsplit("\n", 1) for pair in pairs)


def number(text):
    digits, scale = re.match(r"([+\d,.]+)( [kM]$)?", text).groups()
    return float(digits.replace(",", "")) * {None: 1, " k": 1e3, " M": 1e6}[scale]


def table(page, selector):
    while page.all(f"{selector} .more button"):
        click(page, f"{selector} .more button")
    return page.driver.execute_script(TABLE_VALUES, selector)


def function_table(page):
    return {row[0]: (float(row[1]), float(row[2])) for row in table(page, "#functions")}


def top(source, metric, *arguments):
    answer = profctl_json("top", source, "--metric", metric, *arguments)
    rows = {row["name"]: (row["self"], row["total"]) for row in answer["rows"]}
    return answer["total"], rows


def assert_same_costs(shown, expected):
    assert shown.keys() == expected.keys()
    for name, costs in expected.items():
        assert shown[name] == pytest.approx(costs, rel=1e-8), name


def range_in_view(page):
    start, end = next(iter(figures(page, "#in-view").values())).split(" to ")
    return number(start), number(end)
