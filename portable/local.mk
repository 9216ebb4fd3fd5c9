EXTRA_DIST += portable/build portable/bundle.py portable/sysroot-cc

# Each keeps its downloads and its build in a folder here, and uses them again.
.PHONY: portable
portable:
	$(srcdir)/portable/build portable-work .

clean-local:
	rm -rf portable-work matrix-work $(PACKAGE)-$(VERSION)-linux-*.tar.gz
