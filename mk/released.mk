# The last release's programs and package, built from the repository's history for the tests of an upgrade.

RELEASE_COMMIT := 5f6dc64
RELEASED := $(BUILD)/released

# A source archive or a shallow clone has no such commit; the test then says that it cannot run.
ifneq ($(shell git cat-file -t $(RELEASE_COMMIT) 2>/dev/null),)
tests/ibsim/upgrade_test.sh.run tests/ibsim/guides_test.sh.run: $(RELEASED)/build/sqlsmd
$(KERNEL_BUILD)/initramfs-systemd: $(BUILD)/released.deb
endif

$(RELEASED)/build/sqlsmd: mk/released.mk
	rm -rf $(RELEASED) && mkdir -p $(RELEASED)
	git archive $(RELEASE_COMMIT) | tar -x -C $(RELEASED)
	$(MAKE) -s -C $(RELEASED) BUILD=build CFLAGS='-O0 -w' all

$(BUILD)/released.deb: $(RELEASED)/build/sqlsmd
	tests/package/deb.sh $(RELEASED) $(RELEASED)/build $@
