# The statements that smq runs for itself, and the tests that run smq.

$(eval $(call embed,embedded_queries,tools/smq/queries/*.sql))
$(BUILD)/smq: $(BUILD)/gen/embedded_queries.o

$(filter %smq_test.run $(BUILD)/tests/scenario/smq_%,$(TESTS:%=%.run)): | $(BUILD)/smq
