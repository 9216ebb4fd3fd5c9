"""The README's first example. `make installcheck` and the package's tests run it too."""

from harness import need, profctl, profctl_json

QUERY = (
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i<500000) "
    "SELECT count(DISTINCT hex(i)) FROM n"
)


def test_first_example():
    done = profctl("run", "-o", "rec", "--", need("sqlite3"), ":memory:", QUERY)
    assert done.stdout == "500000\n"
    assert "sqlite3" in profctl("top", "rec").stdout
    (phase,) = profctl_json("phases", "rec")["phases"]
    assert phase["totals"]["allocs"] >= 500000 and phase["totals"]["cpu"] > 0


def test_serve_finds_its_program():
    assert "no-such-program" in profctl("serve", "--port=0", "-nno-such-program", status=1).stderr
