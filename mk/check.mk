# make check        installs what is missing, then runs everything below
# make test         the cmocka tests, under ASan and UBSan; T=word runs those with it in their path
# make lint         clang-format, clang-tidy with clang's analyzer, shellcheck, the folders' layers, and lint-pages

IBSIM_PACKAGES := ibsim-utils libumad2sim0 infiniband-diags
CHECK_PACKAGES := libcmocka-dev libibmad-dev clang-format clang-tidy shellcheck sqlite3 opensm \
	groff-base systemd uthash-dev

SANITIZE := -O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
TEST_SOURCES := $(sort $(wildcard tests/unit/*_test.c tests/scenario/*_test.c))
TESTS := $(foreach source,$(TEST_SOURCES),$(if $(findstring $(T),$(source))$(if $(T),,all),\
	$(source:%.c=$(BUILD)/%)))
C_FILES := $(shell find include src tests tools -name '*.[ch]' 2>/dev/null)
SHELL_FILES := .ci/run $(shell find scripts tests -name '*.sh')

.PHONY: check test-programs test-sanitized test-installed test run-tests lint format
# One job more than there are cores, since the tests of the real programs spend time waiting.
check:
	scripts/install-packages.sh $(BUILD_PACKAGES) $(IBSIM_PACKAGES) $(CHECK_PACKAGES) \
		$(if $(KERNEL_CAN_RUN),$(KERNEL_PACKAGES))
	$(if $(KERNEL_CAN_RUN),,@echo "Left out: test-kernel, which needs amd64")
	$(MAKE) -j$$(($(JOBS) + 1)) --output-sync $(NODE_TOOLS) all
	$(MAKE) -j$$(($(JOBS) + 1)) --output-sync test-programs test-sanitized test-threads \
		test-installed lint

# A make of its own, or the guests would start only after everything else.
test-programs:
	@$(MAKE) --no-print-directory $(if $(KERNEL_CAN_RUN),test-kernel lint-module) test-ibsim test-pages

# The two of each pair write the same files, and so take turns. Recording the whole stack of each
# allocation takes a seventh of the tests' time: `make test` shows it for a test that has failed.
test-sanitized: export ASAN_OPTIONS ?= malloc_context_size=3
test-sanitized: test
	@$(MAKE) --no-print-directory test-corpus
test-installed: test-install
	@$(MAKE) --no-print-directory test-packages

test:
	@$(MAKE) --no-print-directory --output-sync BUILD=$(BUILD)/asan CFLAGS='$(SANITIZE)' run-tests

run-tests: $(TESTS:%=%.run)

# Tests run from the top of the checkout, and find the programs of their own build in $SQLSM_BUILD.
%_test.run: %_test
	SQLSM_BUILD=$(BUILD) $(TEST_RUNNER) $< 2>&1

$(BUILD)/obj/tests/%.o: ALL_CPPFLAGS += -Itests

$(BUILD)/libtests.a: $(call objects,tests/support/*.c tests/fabric/*.c tests/sim/*.c \
		tests/storm/*.c)
	@rm -f $@
	@$(AR) qcsT $@ $^

$(BUILD)/tests/%: $(BUILD)/obj/tests/%.o $(BUILD)/libtests.a $(BUILD)/libsqlsm.a
	@mkdir -p $(@D)
	$(LINK) -lcmocka

$(BUILD)/tests/unit/layout_test: LIBS += -libmad

# lint-module lints the kernel module, having the kernel's headers.
lint: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter-out tests/kernel/module/%,$(filter %.c,$(C_FILES))))
	@clang-format --dry-run -Werror $(C_FILES)
	@shellcheck -x $(SHELL_FILES)
	scripts/check-layers.sh

# The analyzer is for the product; tests get the other checks.
$(BUILD)/tidy/tests/%.ok: TIDY_FLAGS = --checks='-clang-analyzer-*'
$(BUILD)/tidy/%.ok: %.c .clang-tidy $(filter %.h,$(C_FILES))
	@mkdir -p $(@D)
	@echo clang-tidy $<
	@clang-tidy --quiet $(TIDY_FLAGS) $< -- -std=c11 -Itests $(ALL_CPPFLAGS) \
		-Xclang -analyzer-config -Xclang max-nodes=30000 >$@.log 2>&1 || { cat $@.log; false; }
	@touch $@

format:
	@clang-format -i $(C_FILES)
