# One non-recursive build. Each part of the tree lists its own files in a local.mk.

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/include $(OLD_GLIBC_CPPFLAGS)
AM_CFLAGS = -std=c11 -Wall -Wextra $(WERROR)

bin_PROGRAMS =
pkglibexec_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
noinst_LIBRARIES =
include_HEADERS =
dist_man_MANS =
BUILT_SOURCES =
CLEANFILES = $(EXTRA_PROGRAMS)
EXTRA_DIST = .ci/layers.py LICENSE README.md contrib docs pyproject.toml
.PHONY: bench soak

# The agent is linked as a program with -shared: it has no soname and nothing links against it.
# Pairs of counters packed into vectors stall on store forwarding, hence -fno-tree-slp-vectorize.
# Sorting by name parts the small variables from those marked LARGE, which saves page faults.
agentdir = $(pkglibdir)
agent_PROGRAMS = libprofagent.so
AGENT_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/agent
libprofagent_so_SOURCES =
libprofagent_so_CPPFLAGS = $(AGENT_CPPFLAGS)
libprofagent_so_CFLAGS = $(AM_CFLAGS) -fPIC -fvisibility=hidden -ftls-model=initial-exec \
	-fno-tree-slp-vectorize -fasynchronous-unwind-tables
libprofagent_so_LDFLAGS = -shared -Wl,-z,now,-z,nodelete,-z,defs,--exclude-libs,ALL,--build-id \
	-Wl,--wrap=stderr,--wrap=floor,--sort-section=name
libprofagent_so_LDADD = -l:libz.a $(AGENT_LIBEV)

# The agent's calls of the functions that it hooks must go through its GOT, where it turns them to
# the C library's. These flags come last, to outrank a distribution's -flto and -Bsymbolic-functions.
libprofagent_so_LINK = $(CCLD) $(libprofagent_so_CFLAGS) $(CFLAGS) $(libprofagent_so_LDFLAGS) \
	$(LDFLAGS) $(AGENT_LAST_CFLAGS) $(AGENT_LAST_LDFLAGS) -o $@
agent/%.o: override CFLAGS += $(AGENT_LAST_CFLAGS)

if LIBEV_FROM_SOURCE
noinst_LIBRARIES += libev.a
nodist_libev_a_SOURCES = libev-source.c
libev_a_CPPFLAGS = -I$(LIBEV_SOURCE) -DEV_STANDALONE=1 -DEV_USE_MONOTONIC=1
libev_a_CFLAGS = -w -fPIC -fno-strict-aliasing
EXTRA_libprofagent_so_DEPENDENCIES = libev.a
CLEANFILES += libev-source.c
libev-source.c:
	$(AM_V_GEN)echo '#include "$(LIBEV_SOURCE)/ev.c"' >$@
endif

# The client is a library and a thin program, so that unit tests and fuzzers link the same code.
CTL_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/ctl -I$(builddir)/ctl $(CLIENT_CFLAGS) \
	-DAGENT_DIR='"$(agentdir)"' -DLIBEXEC_DIR='"$(pkglibexecdir)"' -DBIN_DIR='"$(bindir)"'
CTL_LIBS = libctl.a $(CLIENT_LDFLAGS) $(CLIENT_LIBS) -liberty -lm
libctl_a_SOURCES =
libctl_a_CPPFLAGS = $(CTL_CPPFLAGS)
profctl_SOURCES = ctl/main.c
profctl_CPPFLAGS = $(CTL_CPPFLAGS)
profctl_LDADD = $(CTL_LIBS)
if CLIENT
noinst_LIBRARIES += libctl.a
bin_PROGRAMS += profctl
endif

include include/local.mk
include agent/util/local.mk
include agent/os/local.mk
include agent/unwind/local.mk
include agent/output/local.mk
include agent/profilers/local.mk
include agent/control/local.mk
include agent/hooks/local.mk
include agent/entry/local.mk
include ctl/base/local.mk
include ctl/model/local.mk
include ctl/read/local.mk
include ctl/symbol/local.mk
include ctl/recording/local.mk
include ctl/load/local.mk
include ctl/analyze/local.mk
include ctl/write/local.mk
include ctl/report/local.mk
include ctl/target/local.mk
include ctl/attach/local.mk
include ctl/serve/local.mk
include ctl/cmd/local.mk
include contrib/local.mk
include debian/local.mk
include man/local.mk
include portable/local.mk
include tests/local.mk
