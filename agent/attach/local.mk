libprofagent_so_SOURCES += \
	agent/attach/attach.c agent/attach/attach.h \
	agent/attach/calls.c agent/attach/calls.h \
	agent/attach/redirect.c agent/attach/redirect.h \
	include/late.h
include_HEADERS += include/profctl.h

include ctl/attach/local.mk
include ctl/serve/local.mk
include contrib/local.mk
include debian/local.mk

soak: all
	PROFCTL_SOAK=1 PROFCTL_BUILD=$(abs_builddir) $(PYTHON) -B -m pytest -m soak $(PYTEST_FLAGS) \
		$(srcdir)/tests/integration
