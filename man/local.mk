dist_man_MANS += \
	man/profctl.1 \
	man/profctl.3 \
	man/profctl-recording.5 \
	man/libprofagent.7 \
	man/profctl-protocol.7
EXTRA_DIST += man/update.py

.PHONY: update-man
update-man: all
	$(PYTHON) -B $(srcdir)/man/update.py ./profctl $(srcdir)/man/profctl.1
