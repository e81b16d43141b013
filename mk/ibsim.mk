# make test-ibsim   the real programs on a private ibsim; T=word runs the scripts with it in their name
# make demo         installs what is missing, and shows an HA pair at work on a simulated fabric

IBSIM_TESTS := $(wildcard tests/ibsim/*$(T)*_test.sh)

.PHONY: test-ibsim demo
test-ibsim: $(IBSIM_TESTS:%=%.run)

tests/ibsim/%.sh.run: all $(BUILD)/tests/ibsim/tap.so $(BUILD)/tests/ibsim/member
	SQLSM_BUILD=$(BUILD) tests/ibsim/$*.sh

$(BUILD)/tests/ibsim/tap.so: tests/ibsim/tap.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -shared -fPIC -o $@ $< -libumad

$(BUILD)/tests/ibsim/member: $(BUILD)/obj/tests/ibsim/member.o
	@mkdir -p $(@D)
	$(LINK)

demo:
	@scripts/install-packages.sh $(BUILD_PACKAGES) $(IBSIM_PACKAGES)
	@$(MAKE) -s -j$(JOBS) all
	@SQLSM_BUILD=$(BUILD) scripts/demo.sh
