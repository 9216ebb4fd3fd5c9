libctl_a_SOURCES += \
	ctl/report/analysis_data.c ctl/report/analysis_data.h \
	ctl/report/assets.c ctl/report/assets.h \
	ctl/report/call_tree.c ctl/report/call_tree.h \
	ctl/report/html.c ctl/report/html.h \
	ctl/report/number_list.c ctl/report/number_list.h \
	ctl/report/profile_data.c ctl/report/profile_data.h \
	ctl/report/report_data.c ctl/report/report_data.h \
	ctl/report/source_data.c ctl/report/source_data.h \
	ctl/report/svg.c ctl/report/svg.h \
	ctl/report/trend_data.c ctl/report/trend_data.h

# For base64.
profctl_LDADD += -lresolv

# Style sheets go into the page in this order.
REPORT_ASSETS = \
	ctl/report/page/page.html \
	ctl/report/page/theme.css \
	ctl/report/page/layout.css \
	ctl/report/page/views.css \
	ctl/report/page/controls.js \
	ctl/report/page/data.js \
	ctl/report/page/dom.js \
	ctl/report/page/events.js \
	ctl/report/page/flame-styles.js \
	ctl/report/page/flame.js \
	ctl/report/page/format.js \
	ctl/report/page/fragment.js \
	ctl/report/page/frames.js \
	ctl/report/page/lanes.js \
	ctl/report/page/main.js \
	ctl/report/page/range-figures.js \
	ctl/report/page/scrolling-canvas.js \
	ctl/report/page/search.js \
	ctl/report/page/source.js \
	ctl/report/page/stacks.js \
	ctl/report/page/state.js \
	ctl/report/page/table.js \
	ctl/report/page/theme.js \
	ctl/report/page/timeline-paint.js \
	ctl/report/page/timeline.js \
	ctl/report/page/tracks.js \
	ctl/report/page/trend.js \
	ctl/report/page/unpack.js \
	ctl/report/page/usage.js \
	ctl/report/page/view-compare.js \
	ctl/report/page/view-flame.js \
	ctl/report/page/view-functions.js \
	ctl/report/page/view-sizes.js \
	ctl/report/page/view-summary.js \
	ctl/report/page/view-timeline.js \
	ctl/report/svg/flame.css \
	ctl/report/svg/flame.js

ctl/report/assets.inc: $(REPORT_ASSETS) ctl/report/embed.sh
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
		(cd $(srcdir) && $(SHELL) ctl/report/embed.sh $(REPORT_ASSETS)) >$@.tmp && mv $@.tmp $@

ctl/report/libctl_a-assets.$(OBJEXT): ctl/report/assets.inc

CLEANFILES += ctl/report/assets.inc
EXTRA_DIST += $(REPORT_ASSETS) ctl/report/embed.sh ctl/report/page/types.d.ts \
	ctl/report/eslint.config.js ctl/report/package.json ctl/report/package-lock.json \
	ctl/report/svg/globals.d.ts ctl/report/tsconfig.json
