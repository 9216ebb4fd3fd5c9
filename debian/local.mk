EXTRA_DIST += debian/changelog debian/control debian/copyright debian/docs \
	debian/profctl.lintian-overrides debian/rules debian/source/format pyproject.toml

# "make distcheck" is about the tarball, so of the integration tests it runs only the first
# example. The variable hides this line from automake, which would drop its own rule.
DISTCHECK = distcheck
$(DISTCHECK): export PYTEST_ADDOPTS = -k test_smoke

if CLIENT
installcheck-local:
	PROFCTL_CLIENT='$(bindir)/profctl' $(PYTHON) -B -m pytest $(srcdir)/tests/integration/test_smoke.py
endif
