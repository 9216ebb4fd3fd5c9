# "make check" runs the cmocka programs, then the integration tests against the build tree.

TESTS = $(check_PROGRAMS)
PYTEST_FLAGS =

check-local: check-TESTS
	PROFCTL_BUILD=$(abs_builddir) $(PYTHON) -B -m pytest $(PYTEST_FLAGS) $(srcdir)/tests/integration

dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +

BENCH_FLAGS =

bench: all
	PROFCTL_BUILD=$(abs_builddir) $(PYTHON) -B $(srcdir)/tests/bench/main.py $(BENCH_FLAGS)
