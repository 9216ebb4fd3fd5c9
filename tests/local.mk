# "make check" runs the cmocka programs, then the integration tests against the build tree.

# Not all of "tests": the build tree has a folder of that name too, and make dist would take both.
EXTRA_DIST += tests/bench tests/cross tests/data tests/integration tests/run tests/targets

TESTS = $(check_PROGRAMS)
PYTEST_FLAGS =

check-local: check-TESTS
	PROFCTL_BUILD=$(abs_builddir) $(PYTHON) -B -m pytest $(PYTEST_FLAGS) $(srcdir)/tests/integration

dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +

BENCH_FLAGS =

bench: all
	PROFCTL_BUILD=$(abs_builddir) $(PYTHON) -B $(srcdir)/tests/bench/main.py $(BENCH_FLAGS)

soak: all
	PROFCTL_SOAK=1 PROFCTL_BUILD=$(abs_builddir) $(PYTHON) -B -m pytest -m soak $(PYTEST_FLAGS) \
		$(srcdir)/tests/integration

include tests/unit/agent.mk
include tests/unit/client.mk
include tests/fuzz/local.mk
