"""Finding one's way around the report: links, search, history, trees, and narrow screens."""

import gzip
import json
import re
from pathlib import Path

import pytest

from harness import profctl, profctl_json
from page_support import PRINTER, SCREENS, VIEWS, Keys, Select, click, figures, number, point_at
from page_support import press, range_in_view, table, top

# Text that is cut off, by the window or by a box that neither scrolls nor ends in an ellipsis.
CUT_OFF = """
return [...document.querySelectorAll("body *")].filter((one) => {
  const { right, width } = one.getBoundingClientRect();
  const isText = [...one.childNodes].some((child) => child.nodeType === 3 && child.data.trim());
  const scrolls = one.closest(arguments[0]);
  const limit = one.closest(".card, .tile")?.getBoundingClientRect().right ?? innerWidth;
  return isText && width > 0 && !scrolls && right > limit;
}).map((one) => one.textContent);
"""
IS_IN_WINDOW = """
const { top, left, right } = document.querySelector(arguments[0]).getBoundingClientRect();
return top >= 0 && top < innerHeight && left >= 0 && right <= innerWidth;
"""


def is_in_window(page, selector):
    return page.driver.execute_script(IS_IN_WINDOW, selector)


def tiles(page):
    return dict(tile.text.split("\n")[:2] for tile in page.all(".tile"))


def choose_phase(page, title):
    Select(page.one("#phase")).select_by_visible_text(title)
    page.settle()


@pytest.mark.parametrize("page", SCREENS, indirect=True)
def test_every_view_fits_the_window(page, shop):
    page.open(shop / "report.html", "metric=allocs")
    for view in VIEWS:
        click(page, f"#tab-{view}")
        wide_tables = "#phases table, #memory table, #threads table, #source table"
        assert page.driver.execute_script(CUT_OFF, wide_tables) == [], view
    click(page, "#tab-summary")
    page.driver.execute_script("document.querySelector('#phases .table').scrollLeft = 1000")
    assert page.one("#phases td button").rect["x"] > 0

    click(page, "#tab-functions")
    click(page, "#functions tbody button", "parse_cart")
    assert "parse_cart" in page.one("#function h2").text and is_in_window(page, "#function h2")

    page.driver.execute_script(
        """const { prototype } = CanvasRenderingContext2D, { fillText } = prototype;
        window.painted = new Set();
        prototype.fillText = function (...all) { painted.add(all[0]); fillText.apply(this, all) }"""
    )
    click(page, "#tab-timeline")
    painted = page.driver.execute_script("return [...window.painted]")
    assert len([text for text in painted if re.fullmatch(r"[\d.]+ s", text)]) >= 2


def test_a_tree_is_named_by_its_program_and_a_wait_is_joined_across_phases(page, episodes):
    page.open(episodes / "report.html", "view=timeline")
    assert page.one("h1").text == "episodes" and "2 processes" in page.one(".facts").text
    (waiter,) = profctl_json("threads", episodes / "rec", "--thread", "waiter")["threads"]
    for phase in ["All phases", "#3 round"]:
        choose_phase(page, phase)
        _, name, length = page.one("#blocks button").text.split("\n")
        nanoseconds = number(length) * (1e6 if length.endswith("ms") else 1e9)
        assert name == "waiter" and 4e8 < nanoseconds < 1.01 * waiter["blocked"]
    click(page, "#blocks button")
    before = range_in_view(page)
    press(page, "+")
    assert range_in_view(page) != before


def test_the_timeline_agrees_with_the_summary_and_a_peak_leads_to_its_functions(page, episodes):
    page.open(episodes / "report.html")
    for phase in ["#3 round", "#7 spike", "All phases"]:
        click(page, "#tab-summary")
        choose_phase(page, phase)
        summary = tiles(page)
        click(page, "#tab-timeline")
        shown = figures(page, "#in-view")
        assert [shown[key] for key in ["user + system", "allocations", "peak live"]] == [
            summary[key] for key in ["User + system", "Allocations", "Heap at its peak"]
        ]
    assert number(shown["largest process"]) < 0.7 * number(shown["peak resident"])
    assert "220 MiB" in page.one("#peaks button").text
    click(page, "#peaks .link")
    assert table(page, "#functions")[0][:2] == ["spike", str(200 << 20)]


def test_the_timeline_keeps_a_lone_allocation(episodes):
    counts = []
    for file in (episodes / "rec").glob("*.timeline.json.gz"):
        allocs = json.loads(gzip.decompress(file.read_bytes()))["series"].get("allocs")
        counts.append(sum(allocs["values"]) * allocs["unit"] if allocs else 0)
    assert counts.count(1) >= 6  # five rounds, and the spike


def test_a_link_to_a_function_without_cost_says_so(page, shop):
    page.open(shop / "report.html", "view=functions&metric=allocs&function=shop::load_catalog(int)")
    assert page.all("#callers")
    choose_phase(page, "#2 load")
    assert page.one("#function").text == "shop::load_catalog(int)\nIt has no allocs in this phase."


def test_picking_a_phase_keeps_the_comparison_with_another(page, shop):
    flags = ["--base-phase", "warm-up", "--metric", "allocs"]
    diff = profctl_json("diff", shop / "after", *flags, "--phase", "load")
    for phases in [["--phase", "load"], []]:
        profctl("report", shop / "after", *flags, *phases, "-o", "report.html")
        page.open(Path("report.html"))
        click(page, "#phases button", "load")
        click(page, "#tab-compare")
        shown = figures(page, "#changes")
        assert [number(shown[key]) for key in ["baseline", "this run"]] == [
            diff["base"],
            diff["new"],
        ]


def test_zoom_order_and_theme_outlast_a_phase_back_and_a_reload(page, shop):
    def zoomed_to():
        return page.one(".flame-status .name").text

    def sorted_by():
        return page.one("#functions th[aria-sort$=ending]").text

    page.open(shop / "report.html", "view=functions&metric=allocs&direction=bottom+up")
    click(page, "#functions th button", "total")
    click(page, "#tab-timeline")
    click(page, "#zoom-in")
    zoomed_range = range_in_view(page)
    click(page, "#tab-flame")
    point_at(page, "canvas", 50, 30).click().perform()
    assert zoomed_to() == PRINTER
    choose_phase(page, "#2 load")
    assert zoomed_to() == PRINTER
    click(page, "#theme")
    theme = page.one("html").get_attribute("data-theme")
    page.driver.back()
    page.wait_until(lambda: "theme=" in page.driver.execute_script("return location.hash"))
    page.driver.refresh()
    page.wait_until(lambda: page.all("canvas"))
    assert (zoomed_to(), page.one("html").get_attribute("data-theme")) == (PRINTER, theme)
    click(page, "#tab-functions")
    assert sorted_by().startswith("total")
    click(page, "#tab-timeline")
    assert range_in_view(page) == zoomed_range


def test_ties_are_rounded_as_in_the_terminal(page):
    line = "1: 9344 [1: 9600] @"
    Path("in").write_text(f"heap profile: {line} heapprofile\n{line} 0x1\nMAPPED_LIBRARIES:\n")
    profctl("report", "in", "-o", "report.html")
    page.open(Path("report.html"))
    shown = tiles(page)
    assert [shown["Live at the end"], shown["Allocated"]] == ["9.12 KiB", "9.38 KiB"]
    assert re.search("9.12 KiB.*9.38 KiB", profctl("phases", "in").stdout)


@pytest.fixture
def deep_file():
    """A wide stack, and two narrow ones with "rdb" in them, of which one is 200 frames deep."""
    deep = ";".join(f"level{i}" for i in range(200))
    tiny = "".join(f"main;idle;rdbTiny{i} 5\n" for i in range(400))
    stacks = f"main;Work<std::vector<int>>::run 96000\nmain;{deep};rdbSave 1500\nmain;rdbLoad 500\n"
    Path("deep.folded").write_text(stacks + tiny)
    return "deep.folded"


SEARCHES = {"rdb": "4.0%", " RDB ": "4.0%", "/^RDB[SL]/i": "2.0%", "/RDB/": "0.0%"}


def test_a_search_takes_expressions_and_goes_to_each_match(page, deep_file):
    profctl("report", deep_file, "-o", "report.html")
    page.open(Path("report.html"), "view=functions&function=rdbSave")
    click(page, "#function button", "Find in flame graph")
    assert page.one(".flame-status .name").text == "rdbSave"
    assert page.driver.execute_script(
        "return document.querySelector('.scrolling-canvas').scrollTop"
    )
    for search, share in [*SEARCHES.items(), ("/(/", "Not a regular expression")]:
        page.one("#search").clear()
        page.one("#search").send_keys(search)
        assert share in page.one("#found").text
    page.one("#search").clear()
    page.one("#search").send_keys("rdb")
    for name in ["rdbSave", "rdbLoad", "rdbTiny"]:
        press(page, Keys.ENTER)
        assert page.one(".flame-status .name").text.startswith(name)


def test_the_svg_searches_frames_that_it_leaves_out_and_gets_its_labels_back(page, deep_file):
    def labels():
        return page.driver.execute_script(
            "return [...document.querySelectorAll('g text')].map((text) => text.textContent)"
        )

    assert top(deep_file, "samples")[0] == 100000
    profctl("flame", deep_file, "--width", "200", "-o", "flame.svg")
    page.open(Path("flame.svg"), ready="g")
    first = labels()
    assert "Work<...>::run" in first and len(first) < 300
    click(page, "g text", "Work")
    click(page, "g text", "all")
    assert labels() == first
    for search, share in [*SEARCHES.items(), ("/(/", "not a regular expression")]:
        page.driver.execute_script("const [text] = arguments; window.prompt = () => text", search)
        click(page, "#search")
        assert share in page.one("#search").text
