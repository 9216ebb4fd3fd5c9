"""For every phase and metric, the page shows what the commands' JSON says."""

import re
from pathlib import Path
from urllib.parse import urlencode

import pytest

import harness
from harness import profctl, profctl_json
from page_support import PRINTER, recorder, two_screens

# Goes to each fragment in turn, as a link would, and returns what the page shows there.
READ_VIEWS = """
const [fragments, done] = arguments;
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((one) => one.textContent);
const cells = (row, read) => [...row.cells].map(read);
function read() {
  for (let more; (more = document.querySelector(".more button")); ) more.click();
  const shown = { notes: texts(".notes li"), causes: texts(".causes li") };
  shown.meaning = texts("#meaning");
  shown.estimates = texts("#functions td").filter((text) => text.startsWith("~")).length;
  for (const table of all("table")) {
    const titles = cells(table.rows[0], (cell) => cell.textContent);
    shown[table.closest("[id]").id] = all("tbody tr:not(.gap)", table).map((row) =>
      Object.fromEntries(cells(row, (cell, i) => [titles[i], cell.dataset.value ?? null])),
    );
  }
  shown.sizeNames = texts("#sizes td:first-child");
  shown.total = texts("#changes .aside dd").join(" ");
  shown.findings = all("#findings li").map((item) => ({
    heading: item.querySelector("h3").textContent,
    name: item.querySelector(".name")?.title ?? "",
    text: item.querySelector("p").textContent,
  }));
  return shown;
}
const results = [];
function next() {
  if (results.length === fragments.length) return done(results);
  history.replaceState(null, "", `#${fragments[results.length]}`);
  dispatchEvent(new PopStateEvent("popstate"));
  results.push(read());
  setTimeout(next);
}
next();
"""


class Comparison:
    """A report, and the flags that it was made with."""

    def __init__(self, page, file, source, *flags):
        self.page, self.file, self.source, self.flags = page, file, source, list(flags)
        self.phases = profctl_json("phases", source, *flags)["phases"]

    def scopes(self):
        """Each choice of phase: its number, the commands' flags, and its metrics."""
        for phase in [None, *self.phases]:
            totals = (phase or self.phases[0])["totals"]
            flags = self.flags + (["--phase", f"#{phase['number']}"] if phase else [])
            yield phase["number"] if phase else 0, flags, [m for m in totals if m != "calls"]

    def read(self, *states):
        self.page.open(self.file)
        return self.page.driver.execute_async_script(READ_VIEWS, [urlencode(s) for s in states])

    def sections(self, command, metrics, *arguments):
        answer = profctl_json(command, *arguments, "--metric", ",".join(metrics))
        return {one["metric"]: one for one in [answer, *answer.get("others", [])]}


def near(rows):
    return {name: pytest.approx(costs, rel=1e-8) for name, costs in rows.items()}


def check_functions(report, function):
    """The table, the notes, and one function's callers and callees. Returns the rows compared."""
    compared = 0
    pattern = f"^{re.escape(function)}$".replace("\\ ", " ").replace("\\&", "&")
    for phase, flags, metrics in report.scopes():
        tops = report.sections("top", metrics, report.source, *flags)
        having = [m for m in metrics if any(row["name"] == function for row in tops[m]["rows"])]
        calls = having and report.sections("callers", having, report.source, pattern, *flags)
        state = {"view": "functions", "phase": phase, "function": function}
        for metric, shown in zip(metrics, report.read(*({**state, "metric": m} for m in metrics))):
            rows = shown.get("functions", [])
            assert {r["function"]: (float(r["self"]), float(r["total"])) for r in rows} == near(
                {r["name"]: (r["self"], r["total"]) for r in tops[metric]["rows"]}
            ), (phase, metric)
            assert not rows or shown["notes"] == tops[metric]["notes"], (phase, metric)
            assert shown["estimates"] == sum(row["estimated"] for row in tops[metric]["rows"])
            for side in ["callers", "callees"]:
                expected = calls[metric][side] if metric in having else []
                assert {r[side]: float(r[metric]) for r in shown.get(side, [])} == near(
                    {r["name"]: r["total"] for r in expected if r["total"]}
                ), (phase, metric, side)
                compared += len(expected)
            compared += len(rows)
    return compared


def check_summaries(report, *baseline):
    scopes = list(report.scopes())
    views = report.read(*({"view": "summary", "phase": phase} for phase, _, _ in scopes))
    for (phase, flags, _), shown in zip(scopes, views):
        expected = profctl_json("summary", report.source, *flags, *baseline)
        assert [(one["heading"], one["name"]) for one in shown["findings"]] == [
            (f"{one['figure']} {one['topic']}", one["function"]) for one in expected["findings"]
        ], phase
        for one, finding in zip(shown["findings"], expected["findings"]):
            assert re.findall(r"[\d,.]*\d", one["text"]) == re.findall(
                r"[\d,.]*\d", finding["text"]
            )
        assert baseline or set(expected["notes"]) <= set(shown["notes"]), phase
    assert any(shown["findings"] for shown in views)
    for row, phase in zip(views[0]["phases"], report.phases, strict=True):
        expected = {**phase, **phase["totals"]}
        for key in row.keys() & expected.keys():
            assert float(row[key] or 0) == pytest.approx(expected[key] or 0), key


@two_screens
def test_a_process_tree(page, episodes):
    report = Comparison(page, episodes / "report.html", episodes / "rec")
    assert len(report.phases) == 8
    assert check_functions(report, "allocate_briefly") > 200
    check_summaries(report)
    scopes = list(report.scopes())
    views = report.read(*({"view": "timeline", "phase": phase} for phase, _, _ in scopes))
    sizes = report.read(*({"view": "sizes", "phase": phase} for phase, _, _ in scopes))
    for (_, flags, _), shown, histogram in zip(scopes, views, sizes):
        threads = profctl_json("threads", report.source, *flags)
        keys = ["pid", "tid", "wall", "user", "system", "waiting", "blocked"]
        assert sorted([float(row[key]) for key in keys] for row in shown["threads"]) == sorted(
            [row[key] for key in keys] for row in threads["threads"]
        )
        assert set(threads["notes"]) <= set(shown["notes"])
        classes = zip(histogram["sizeNames"], (float(row["allocs"]) for row in histogram["sizes"]))
        assert [(name, allocs) for name, allocs in classes if allocs] == [
            (row["name"], row["allocs"])
            for row in profctl_json("sizes", report.source, *flags)["rows"]
        ]


@pytest.mark.parametrize(
    "flags",
    [["--focus", "handle_request", "--per", "1000"], ["--thread", "worker-0", "--no-inlines"]],
    ids=" ".join,
)
def test_a_filtered_page(page, shop, flags):
    profctl("report", shop / "after", *flags, "-o", "report.html")
    report = Comparison(page, Path("report.html"), shop / "after", *flags)
    assert check_functions(report, PRINTER) > 100
    check_summaries(report)
    assert page.one("#flags code").text == " ".join(flags)


@pytest.fixture(scope="module")
def simulation(tmp_path_factory):
    harness.need("valgrind")
    folder = tmp_path_factory.mktemp("simulation")
    options = ["--callgrind", "--callgrind-opt=--branch-sim=yes"]
    with recorder(folder) as command:
        command("run", "-o", "rec", *options, "--", harness.target("recursion.c"))
        command("report", "rec", "-o", "report.html")
    return folder


@two_screens
def test_a_callgrind_run_with_recursion(page, simulation):
    report = Comparison(page, simulation / "report.html", simulation / "rec")
    assert len(report.phases) == 3
    assert check_functions(report, "parse_value") > 200
    for phase, flags, _ in report.scopes():
        (shown,) = report.read({"view": "functions", "metric": "Ir", "phase": phase})
        calls = report.sections("top", ["calls"], report.source, *flags)["calls"]["rows"]
        called = [row for row in shown["functions"] if float(row["calls"] or 0)]
        assert {row["function"]: float(row["calls"]) for row in called} == {
            row["name"]: row["self"] for row in calls if row["self"]
        }
    check_summaries(report)
    (shown,) = report.read({"view": "functions", "metric": "Ir"})
    assert shown["meaning"] == ["Ir: instructions executed"]


@two_screens
def test_a_comparison(page, shop):
    report = Comparison(page, shop / "report.html", shop / "after")
    check_summaries(report, "--baseline", shop / "before")
    marks = set()
    for phase, flags, metrics in report.scopes():
        diffs = report.sections("diff", metrics, shop / "before", shop / "after", *flags)
        views = report.read(*({"view": "compare", "phase": phase, "metric": m} for m in metrics))
        for metric, shown in zip(metrics, views):
            diff = diffs[metric]
            assert (shown["causes"], shown["notes"]) == (diff["findings"], diff["notes"])
            assert ("within noise" in shown["total"]) == diff["within_noise"]
            for row, expected in zip(shown.get("changes", []), diff["rows"], strict=True):
                figures = [float(row[key]) for key in ["baseline", "this run"]]
                assert row["function"] == expected["name"]
                assert figures == pytest.approx([expected["base"], expected["new"]])
                assert row.get("cause", "").startswith(expected["note"])
                assert row.get("cause", "").endswith("within noise") == expected["within_noise"]
                marks.add(expected["within_noise"])
    assert marks == {True, False}


def test_source_lines_equal_annotate(page, shop):
    report = Comparison(page, shop / "report.html", shop / "after")
    state = {"view": "functions", "metric": "allocs", "function": PRINTER}
    for phase, shown in zip([0, 2], report.read(state, {**state, "phase": 2})):
        flags = ["--metric", "allocs", *(["--phase", "load"] if phase else [])]
        rows = profctl_json("annotate", shop / "after", "^shop::operator<<$", *flags)["rows"]
        lines = {int(row["line"]): row for row in shown["source"]}
        assert {
            line: [float(row["self"]), float(row["total"]), row["source"]]
            for line, row in lines.items()
            if float(row["total"])
        } == {row["line"]: [row["self"], row["total"], row["source"]] for row in rows}
        assert any("push_back" in row["source"] for row in rows) and len(lines) > len(rows)
    profctl("report", shop / "after", "-o", "plain.html")
    page.open(Path("plain.html"), urlencode(state))
    assert not page.all("#source")


def test_thread_and_pid_filter_a_phases_times(episodes):
    threads = profctl_json("threads", episodes / "rec", "--phase", "exit")["threads"]
    child = min(threads, key=lambda thread: thread["wall"])
    scope = [episodes / "rec", "--phase", "exit"]
    (whole,) = profctl_json("phases", *scope)["phases"]
    (by_thread,) = profctl_json("phases", *scope, "--thread", child["tid"])["phases"]
    (by_pid,) = profctl_json("phases", *scope, "--pid", child["pid"])["phases"]
    keys = ["user", "system", "waiting", "blocked"]
    assert [by_thread[key] for key in keys] == [child[key] for key in keys]
    assert 0 < by_pid["wall"] < whole["wall"]


def test_a_threads_figures_are_not_called_incomplete_or_unfiltered(shop):
    scope = [shop / "after", "--thread", "worker-0"]
    profctl("check", *scope, "--max", "cpu=100s")
    assert "all threads" not in profctl("phases", *scope).stdout
