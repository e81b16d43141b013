# make test-ibsim   the real programs on a private ibsim; T=word runs the scripts with it in their name
# make test-threads the daemon, a pair and its commands under ThreadSanitizer; any report fails it
# make demo         installs what is missing, and shows an HA pair at work on a simulated fabric
# make demo-observe likewise, an observer beside OpenSM

IBSIM_TESTS := $(wildcard tests/ibsim/*$(T)*_test.sh)
THREAD_SANITIZE := -O0 -g1 -fsanitize=thread
RACES := $(abspath $(BUILD))/tsan/races

.PHONY: test-ibsim test-threads pair-commands.run demo demo-observe
test-ibsim: $(IBSIM_TESTS:%=%.run)

tests/ibsim/%.sh.run: all $(BUILD)/tests/ibsim/tap.so $(BUILD)/tests/ibsim/member
	SQLSM_BUILD=$(BUILD) tests/ibsim/$*.sh

pair-commands.run: all $(BUILD)/tests/ibsim/tap.so
	SQLSM_BUILD=$(BUILD) tests/ibsim/smctl_test.sh test_a_pair_takes_commands_on_either_side

# Reports go to files, since the scripts kill most daemons and discard what they print.
test-threads:
	@rm -rf $(RACES) && mkdir -p $(RACES)
	@TSAN_OPTIONS='log_path=$(RACES)/report suppressions=$(CURDIR)/tests/ibsim/threads.supp' \
		$(MAKE) --no-print-directory -k BUILD=$(BUILD)/tsan CFLAGS='$(THREAD_SANITIZE)' \
		$(patsubst %,tests/ibsim/%_test.sh.run,daemon pair) pair-commands.run; \
		status=$$?; ! grep -rh '' $(RACES) && exit $$status

# No sanitizer, as OpenSM and prlimit load it too.
$(BUILD)/tests/ibsim/tap.so: tests/ibsim/tap.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(filter-out -fsanitize=thread,$(ALL_CFLAGS)) -shared -fPIC -o $@ $< -libumad

$(BUILD)/tests/ibsim/member: $(BUILD)/obj/tests/ibsim/member.o
	@mkdir -p $(@D)
	$(LINK)

demo-observe:
	@scripts/install-packages.sh $(BUILD_PACKAGES) $(IBSIM_PACKAGES) opensm
	@$(MAKE) -s -j$(JOBS) all
	@SQLSM_BUILD=$(BUILD) scripts/demo-observe.sh

demo:
	@scripts/install-packages.sh $(BUILD_PACKAGES) $(IBSIM_PACKAGES)
	@$(MAKE) -s -j$(JOBS) all
	@SQLSM_BUILD=$(BUILD) scripts/demo.sh
