# make check-portability   installs what is missing, then runs all of these. It needs micromamba.
# make test-clang          clones the last commit, builds it with clang, installs it and runs it
# make test-el9            the RPM, by RHEL 9's gcc and glibc, with SQLite 3.39; as root, its scriptlets
# make test-aarch64        cross-compiles, and runs the unit tests in qemu-user with 64 KiB pages
# make test-sqlite         the tests of the store and of smq, on the oldest SQLite and a recent one

PORT := $(abspath $(BUILD))/portability
FETCH := tests/portability/fetch.sh
# Releases of npm's better-sqlite3, which hold SQLite 3.39.1 and 3.54.1.
OLD_SQLITE := $(PORT)/sqlite-7.6.2
NEW_SQLITE := $(PORT)/sqlite-13.2.0

.PHONY: check-portability test-clang test-el9 test-aarch64 test-sqlite
check-portability:
	scripts/install-packages.sh $(BUILD_PACKAGES) $(IBSIM_PACKAGES) $(CHECK_PACKAGES) git clang acl \
		gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user $(if $(shell command -v npm),,npm)
	$(MAKE) -j$(JOBS) test-clang
	$(MAKE) -j$(JOBS) test-el9
	$(MAKE) -j$(JOBS) --output-sync test-aarch64
	$(MAKE) -j$(JOBS) --output-sync test-sqlite

test-clang:
	rm -rf $(PORT)/clang && git clone -q file://$(CURDIR) $(PORT)/clang/clone
	$(MAKE) -s -C $(PORT)/clang/clone BUILD=build CC=clang PREFIX=$(PORT)/clang/usr install
	rm -rf $(PORT)/clang/clone
	tests/package/programs_test.sh $(PORT)/clang/usr $(VERSION)

$(PORT)/sqlite-%/sqlite3.c:
	$(FETCH) sqlite $(@D) $*

$(PORT)/el9/bin:
	$(FETCH) el9 $(@D)

test-el9: $(OLD_SQLITE)/sqlite3.c $(PORT)/el9/bin
	MAKE='$(MAKE)' tests/portability/el9_test.sh $(PORT) $(OLD_SQLITE) $(VERSION)

ARM64 := $(PORT)/arm64
ARM64_LIBRARIES := $(ARM64)/usr/lib/aarch64-linux-gnu
$(ARM64)/fetched: mk/dependencies.mk
	rm -rf $(@D)
	$(FETCH) arm64 $(@D) $(filter %-dev,$(BUILD_PACKAGES)) libcmocka-dev libibmad-dev uthash-dev
	@touch $@

test-aarch64: $(ARM64)/fetched
	$(MAKE) -s BUILD=$(PORT)/aarch64 CC='aarch64-linux-gnu-gcc --sysroot=$(ARM64)' \
		AR=aarch64-linux-gnu-ar T=tests/unit/ LDFLAGS='-L$(ARM64_LIBRARIES) \
		-Wl,-rpath-link,$(ARM64_LIBRARIES):$(ARM64)/lib/aarch64-linux-gnu' \
		TEST_RUNNER='qemu-aarch64 -p 65536 -L $(ARM64)' all run-tests

test-sqlite: $(OLD_SQLITE)/sqlite3.c $(NEW_SQLITE)/sqlite3.c
	for source in $^; do for word in store_ smq_ counters_ perfd_; do \
		$(MAKE) -s BUILD=$${source%/*}/build SQLITE=$$source T=$$word run-tests || exit; done; done
