# The statements that smq runs for itself, and what its tests need.

CHECK_PACKAGES += graphviz

$(eval $(call embed,embedded_queries,tools/smq/queries/*.sql))
$(BUILD)/smq: $(BUILD)/gen/embedded_queries.o

$(BUILD)/tests/unit/smq_format_test: $(BUILD)/obj/tests/unit/smq_format_test.o \
		$(call objects,tools/smq/output.c tools/smq/when.c) $(BUILD)/libsqlsm.a
	@mkdir -p $(@D)
	$(LINK) -lcmocka

$(filter $(BUILD)/tests/scenario/smq_%,$(TESTS:%=%.run)): $(BUILD)/smq
$(BUILD)/tests/scenario/ha_split_test.run $(BUILD)/tests/scenario/hold_test.run: $(BUILD)/smq
$(BUILD)/tests/bench/smq_bench: | $(BUILD)/smq
