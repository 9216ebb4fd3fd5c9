bashcompletiondir = $(datadir)/bash-completion/completions
zshcompletiondir = $(datadir)/zsh/site-functions
examplesdir = $(docdir)/examples

if CLIENT
bashcompletion_DATA = contrib/completion/profctl
zshcompletion_DATA = contrib/completion/_profctl
examples_SCRIPTS = contrib/load-tests/pgbench-phases contrib/load-tests/wrk-phases
endif

# The installed drop-in names the agent where this build puts it.
install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(examplesdir)'
	sed -e 's|/usr/$$LIB/profctl/|$(agentdir)/|' -e 's| The loader expands .*||' \
		$(srcdir)/contrib/systemd/profctl.conf > '$(DESTDIR)$(examplesdir)/profctl.conf'
	chmod 644 '$(DESTDIR)$(examplesdir)/profctl.conf'

uninstall-local:
	rm -f '$(DESTDIR)$(examplesdir)/profctl.conf'
