# What the tests of smq need.

CHECK_PACKAGES += graphviz

$(filter $(BUILD)/tests/scenario/smq_%,$(TESTS:%=%.run)): $(BUILD)/smq
$(BUILD)/tests/scenario/ha_split_test.run $(BUILD)/tests/scenario/hold_test.run: $(BUILD)/smq
$(BUILD)/tests/bench/smq_bench: | $(BUILD)/smq
$(addprefix $(BUILD)/tests/scenario/,lid_test.run service_key_test.run): $(BUILD)/smq
$(BUILD)/tests/scenario/observe_test.run: $(BUILD)/smq
