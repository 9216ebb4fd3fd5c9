"""Using the report in headless browsers, on real recordings."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

import harness
from harness import profctl, profctl_json
from page_support import HOSTILE, PRINTER, VIEWS, Keys, Select, assert_same_costs, click, figures
from page_support import function_table, number, point_at, press, range_in_view, table, top

FLAME_ROW = 20
GUTTER = 176


def test_the_summary_has_each_phases_costs_and_the_findings(page, shop):
    page.open(shop / "report.html")
    titles = [header.text for header in page.all("#phases th")]
    shown = [dict(zip(titles, row)) for row in table(page, "#phases")]
    phases = profctl_json("phases", shop / "after")["phases"]
    assert len(shown) == len(phases) == 4
    for row, phase in zip(shown, phases):
        for metric in ["cpu", "allocs", "bytes", "live", "peak"]:
            assert float(row[metric]) == pytest.approx(phase["totals"][metric])
        assert [float(row[key]) for key in ["wall", "user"]] == [phase["wall"], phase["user"]]
    findings = page.one("#findings").text
    assert "allocs against the baseline" in findings and "shop::operator<<" in findings
    point_at(page, "#memory .stack", 5, 5).perform()
    assert "live blocks" in figures(page, "#tooltip")


@pytest.mark.parametrize("phase", [None, "load"])
def test_the_function_table_equals_top_for_every_metric(page, shop, phase):
    page.open(shop / "report.html")
    if phase:
        click(page, "#phases button", phase)
    click(page, "#tab-functions")
    for metric in ["cpu", "allocs", "bytes", "temporary", "live", "peak"]:
        click(page, f"#metric-{metric} + span")
        _, expected = top(shop / "after", metric, *(["--phase", phase] if phase else []))
        assert_same_costs(function_table(page), expected)


def test_the_table_sorts_searches_and_shows_callers_and_callees(page, shop):
    _, expected = top(shop / "after", "allocs")
    page.open(shop / "report.html", "view=functions&metric=allocs")
    assert table(page, "#functions")[0][0] == PRINTER
    click(page, "#functions th button", "total")
    totals = [float(row[2]) for row in table(page, "#functions")]
    assert totals == sorted(totals, reverse=True)
    page.one("#search").send_keys("HANDLE_")
    ((name, own, total),) = table(page, "#functions")
    click(page, "#functions tbody button")
    assert [(row[0], row[1]) for row in table(page, "#callers")] == [
        ("shop::serve(int, int)", total)
    ]
    callees = {row[0]: float(row[1]) for row in table(page, "#callees")}
    assert callees[PRINTER] == expected[PRINTER][1]
    assert sum(callees.values()) == float(total) - float(own)
    click(page, "#callees tbody button", "operator<<")
    assert page.one("#function h2").text == PRINTER


def test_the_flame_graph_hovers_zooms_and_searches(page, shop):
    total, expected = top(shop / "after", "allocs", "--phase", "load")
    page.open(shop / "report.html", "view=flame&metric=allocs")
    Select(page.one("#phase")).select_by_visible_text("#2 load")
    page.settle()
    point_at(page, "canvas", 50, 10).perform()
    assert number(figures(page, "#tooltip")["allocs"]) == total

    click(page, "#direction-bottom-up + span")
    point_at(page, "canvas", 50, FLAME_ROW + 10).perform()
    assert page.one("#tooltip .name").text == PRINTER
    assert number(figures(page, "#tooltip")["allocs"]) == expected[PRINTER][0]
    right_edge = page.one("canvas").size["width"] - 20
    point_at(page, "canvas", right_edge, FLAME_ROW + 10).perform()
    assert page.one("#tooltip .name").text != PRINTER
    point_at(page, "canvas", 50, FLAME_ROW + 10).click().perform()
    point_at(page, "canvas", right_edge, FLAME_ROW + 10).perform()
    assert page.one("#tooltip .name").text == PRINTER

    for search in ["operator<<", "/^shop::op.*Receipt/"]:
        page.one("#search").clear()
        page.one("#search").send_keys(search)
        assert number(page.one("#found").text) == expected[PRINTER][1]


def test_the_keyboard_alone_gets_around(page, shop):
    _, expected = top(shop / "after", "allocs")
    page.open(shop / "report.html", "metric=allocs&direction=bottom+up")
    press(page, "3", "/", "price")
    assert number(page.one("#found").text) == max(expected[n][1] for n in expected if "price" in n)
    press(page, Keys.TAB, Keys.DOWN)
    assert page.one(".flame-status .name").text == PRINTER
    press(page, Keys.RIGHT, Keys.ENTER)
    assert "shop::price" in page.one(".flame-status").text
    assert "Reset zoom" in page.one(".flame-status").text
    press(page, Keys.ESCAPE)
    assert page.one(".flame-status .name").text == "all"
    page.driver.back()
    assert page.all("#findings")


def test_the_timeline_zooms_pans_and_goes_to_events(page, shop):
    phases = profctl_json("phases", shop / "after")["phases"]
    page.open(shop / "report.html", "view=timeline")
    start, end = range_in_view(page)
    allocated = sum(phase["totals"]["allocs"] for phase in phases)
    assert number(figures(page, "#in-view")["allocations"]) == pytest.approx(allocated, rel=0.05)

    click(page, "#zoom-in")
    zoomed = range_in_view(page)
    assert zoomed[1] - zoomed[0] == pytest.approx((end - start) / 2, rel=0.1)
    right = page.one("canvas").size["width"] - 20
    point_at(page, "canvas", right, 120).click_and_hold().move_by_offset(
        -150, 0
    ).release().perform()
    assert range_in_view(page)[0] > zoomed[0]
    press(page, "0")
    assert range_in_view(page) == (start, end)

    mark = page.one("#marks button")
    moment = number(mark.text)
    click(page, "#marks button", "flush")
    around = range_in_view(page)
    assert (
        around[0] - 0.01 <= moment <= around[1] + 0.01 and around[1] - around[0] < (end - start) / 4
    )
    assert (
        len(page.all("#starts button")) == 7
        and page.all("#blocks button")
        and page.all("#peaks button")
    )
    click(page, "#starts button", "worker-3")
    assert "worker-3, in view" in figures(page, "#in-view")


def test_hovering_the_timeline_gives_figures_and_a_click_picks_the_phase(page, shop):
    (load,) = profctl_json("phases", shop / "after", "--phase", "load")["phases"]
    page.open(shop / "report.html", "view=timeline&phase=2")
    middle = (GUTTER + page.one("canvas").size["width"]) / 2
    point_at(page, "canvas", middle, 60).perform()
    assert page.one("#tooltip .title").text == "#2 load"
    assert number(figures(page, "#tooltip")["allocations"]) == load["totals"]["allocs"]
    point_at(page, "canvas", middle, 120).perform()
    assert {"parallelism", "peak live", "peak resident"} <= figures(page, "#tooltip").keys()
    point_at(page, "canvas", middle, 285).perform()
    assert page.one("#tooltip .title").text.startswith("shop (thread")
    assert figures(page, "#tooltip").keys() == {"running", "waiting for a CPU", "blocked"}

    threads = profctl_json("threads", shop / "after", "--phase", "load")["threads"]
    shown = {int(row[2]): float(row[4]) for row in table(page, "#threads")}
    assert shown == {thread["tid"]: thread["wall"] for thread in threads}
    page.driver.execute_script("scrollTo(0, 0)")
    point_at(page, "canvas", middle, 60).click().perform()
    assert Select(page.one("#phase")).first_selected_option.text == "All phases"


def test_processes_add_up_only_where_they_overlap(page):
    profctl(
        "run", "-o", "rec", "--heap", "--", "sh", "-c", "for i in $(seq 20); do sleep 0.03; done"
    )
    profctl("report", "rec", "-o", "report.html")
    page.open(Path("report.html"), "view=timeline")
    one = profctl_json("phases", "rec")["phases"][0]["memory"]["resident"] / 2**20
    assert one < number(figures(page, "#in-view")["peak resident"]) < 6 * one


def test_the_size_histogram_adds_up_and_is_split_by_function(page, shop):
    total, _ = top(shop / "after", "allocs")
    page.open(shop / "report.html", "view=sizes&metric=allocs")
    rows = table(page, "#sizes")
    assert sum(float(row[1]) for row in rows) == total
    position, _ = max(enumerate(rows), key=lambda pair: float(pair[1][1]))
    bar = f"#sizes tbody tr:nth-child({position + 1}) .stack"
    assert len(page.all(f"{bar} span")) > 1
    point_at(page, bar, 5, 5).perform()
    assert page.one("#tooltip .name").text == PRINTER


def test_the_comparison_names_the_cause_and_its_graphs_zoom_together(page, shop):
    diff = profctl_json("diff", shop / "before", shop / "after", "--metric", "allocs")
    worst = diff["rows"][0]
    page.open(shop / "report.html", "view=compare&metric=allocs&direction=bottom+up")
    name, before, after, delta, cause = table(page, "#changes")[0]
    assert "shop::price" in name and "temporar" in cause
    assert [name, float(before), float(after), float(delta), cause] == [
        worst[key] for key in ["name", "base", "new", "delta", "note"]
    ]
    assert "shop::price" in page.one(".causes").text
    page.driver.execute_script("document.querySelector('#differential canvas').focus()")
    press(page, Keys.DOWN, Keys.RIGHT, Keys.ENTER)
    assert figures(page, "#differential")["change"] == f"+{worst['delta']:,} (new)"
    assert number(figures(page, "#after")["allocs"]) == worst["new"]


def test_every_view_shows_labels_as_text_in_both_themes(page, shop):
    assert HOSTILE not in (shop / "report.html").read_text()
    page.open(shop / "report.html", "phase=3")
    backgrounds = set()
    for _ in ["light", "dark"]:
        for view in VIEWS:
            click(page, f"#tab-{view}")
            assert page.all("main .card") and not page.all("img")
        backgrounds.add(page.one("body").value_of_css_property("background-color"))
        click(page, "#theme")
    assert len(backgrounds) == 2
    assert Select(page.one("#phase")).first_selected_option.text == f"#3 {HOSTILE}"
    click(page, "#tab-timeline")
    assert HOSTILE in page.one("#marks button").get_attribute("textContent")


def test_a_lone_file_with_recursion_and_hostile_names(page):
    names = ["</script>", "<!--", "operator<<", "]]>", "__proto__", "a\u202eb"]
    stacks = [f"main;{name};walk;walk;{name} {i + 1}" for i, name in enumerate(names)]
    Path("odd.folded").write_text("\n".join(stacks))
    profctl("report", "odd.folded", "-o", "odd.html")
    page.open(Path("odd.html"), "view=functions")
    assert [tab.text for tab in page.all("nav button")] == ["Summary", "Flame graph", "Functions"]
    expected = profctl_json("top", "odd.folded")["rows"]
    shown = function_table(page)
    assert shown == {row["name"]: (row["self"], row["total"]) for row in expected}
    assert shown["walk"] == (0, 21) and shown["</script>"] == (1, 1)


def test_callgrind_keeps_its_exact_totals_and_says_that_stacks_are_approximate(page):
    harness.need("valgrind")
    profctl("run", "-o", "rec", "--callgrind", "--", harness.target("crowd.c"), "short", 3)
    profctl("report", "rec", "--metric", "Ir", "-o", "report.html")
    page.open(Path("report.html"), "view=functions")
    assert_same_costs(function_table(page), top("rec", "Ir")[1])
    calls = top("rec", "calls")[1]["malloc"][0]
    (row,) = [row for row in table(page, "#functions") if row[0] == "malloc"]
    assert float(row[3]) == calls and float(row[4]) == pytest.approx(float(row[2]) / calls)
    click(page, "#tab-flame")
    assert "approximate" in page.one("#flame h2").text
    (phase,) = profctl_json("phases", "rec")["phases"]
    totals = phase["totals"]
    assert phase["instructions_per_call"] == pytest.approx(
        totals["Ir"] / totals["calls"], abs=0.001
    )


def svg_boxes(file):
    groups = ElementTree.parse(file).findall("{*}g")
    return [(*group.find("{*}title").text.split("\n"), group.find("{*}rect")) for group in groups]


def test_the_svg_has_the_figures_of_top_and_zooms(page, shop):
    total, expected = top(shop / "after", "allocs")
    profctl("flame", shop / "after", "--metric", "allocs", "--title", HOSTILE, "-o", "flame.svg")
    boxes = {name: (figure, rect) for name, figure, rect in svg_boxes("flame.svg")}
    assert number(boxes["all"][0]) == total and number(boxes[PRINTER][0]) == expected[PRINTER][1]
    width = 1180 * expected[PRINTER][1] / total
    assert float(boxes[PRINTER][1].get("width")) == pytest.approx(width, abs=1.1)

    page.open(Path("flame.svg"), ready="g")
    assert page.one("#title").text == HOSTILE
    (label,) = [text for text in page.all("g text") if text.text == PRINTER]
    label.click()
    assert float(label.get_attribute("x")) == 13
    click(page, "g text", "all")
    page.one("#search").click()
    page.driver.switch_to.alert.send_keys("operator<<")
    page.driver.switch_to.alert.accept()
    assert f"{100 * expected[PRINTER][1] / total:.1f}%" in page.one("#search").text


def test_the_differential_svg_shows_what_came_and_what_went():
    Path("old.folded").write_text("main;gone 10\nmain;same 5\n")
    Path("new.folded").write_bytes(b"main;same 5\nmain;c\xffme]]> 20\n")
    profctl("flame", "new.folded", "--baseline", "old.folded", "--title", "\x01", "-o", "diff.svg")
    boxes = {name: (figure, rect.get("fill")) for name, figure, rect in svg_boxes("diff.svg")}
    assert boxes["gone"] == ("10 → 0 (-10)", "#5aa9e8")
    assert boxes["c?me]]>"] == ("0 → 20 (+20)", "#f08a3c")
    assert boxes["same"][1] == "#ccd2db" and boxes["main"][0] == "15 → 25 (+10)"


@pytest.mark.parametrize("command", ["report", "flame"])
def test_a_picture_that_cannot_be_made_says_why_and_destroys_nothing(command, shop):
    Path("in.folded").write_text("main 1\n")
    Path("old").write_text("kept")
    assert "-o" in profctl(command, "in.folded", status=2).stderr
    assert "is the input" in profctl(command, "in.folded", "-o", "./in.folded", status=1).stderr
    assert "No space" in profctl(command, "in.folded", "-o", "/dev/full", status=1).stderr
    assert "missing" in profctl(command, "missing", "-o", "old", status=1).stderr
    mismatch = [shop / "after", "--metric", "allocs", "--baseline", "in.folded", "-o", "old"]
    assert "allocs" in profctl(command, *mismatch, status=1).stderr
    assert Path("old").read_text() == "kept" and Path("in.folded").read_text() == "main 1\n"
