EXTRA_DIST += portable/build portable/bundle.py portable/sysroot-cc tests/matrix

# Each keeps its downloads and its build in a folder here, and uses them again.
.PHONY: portable matrix
portable:
	$(srcdir)/portable/build portable-work .

MATRIX_ROWS =
matrix:
	$(srcdir)/tests/matrix/run matrix-work $(MATRIX_ROWS)

clean-local:
	rm -rf portable-work matrix-work $(PACKAGE)-$(VERSION)-linux-*.tar.gz
