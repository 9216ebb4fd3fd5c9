"""The README's first example. `make installcheck` and the package's tests run it too."""

from harness import need, profctl, profctl_json

FILTER = "[range(300000) | tostring] | sort | length"


def test_first_example():
    done = profctl("run", "-o", "rec", "--", need("jq"), "-n", FILTER)
    assert done.stdout == "300000\n"
    assert "jv_string_sized" in profctl("top", "rec").stdout
    (phase,) = profctl_json("phases", "rec")["phases"]
    assert phase["totals"]["allocs"] >= 300000 and phase["totals"]["cpu"] > 0


def test_serve_finds_its_program():
    assert "no-such-program" in profctl("serve", "--port=0", "-nno-such-program", status=1).stderr
