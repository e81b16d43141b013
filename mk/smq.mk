# What the tests of smq need.

CHECK_PACKAGES += graphviz

$(filter $(BUILD)/tests/scenario/%,$(TESTS:%=%.run)): $(BUILD)/smq
$(BUILD)/tests/bench/smq_bench: | $(BUILD)/smq
