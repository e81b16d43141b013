# sqlsm-web, and the tests that link its parts.

PAGE_KINDS := html js css svg
$(foreach kind,$(PAGE_KINDS),$(eval $(call embed,embedded_$(kind),tools/web/pages/*.$(kind))))

WEB_PARTS := $(filter-out %/main.o,$(call objects,tools/web/*.c)) \
	$(PAGE_KINDS:%=$(BUILD)/gen/embedded_%.o)

all: $(BUILD)/sqlsm-web
$(BUILD)/sqlsm-web: $(BUILD)/obj/tools/web/main.o $(WEB_PARTS) $(BUILD)/libsqlsm.a
	$(LINK)

CHECK_PACKAGES += curl jq openssl

$(BUILD)/tests/scenario/web_test: $(BUILD)/obj/tests/scenario/web_rig.o
$(BUILD)/tests/scenario/web_test.run: $(BUILD)/sqlsm-web $(BUILD)/smq
$(BUILD)/tests/unit/web_test: $(BUILD)/obj/tests/unit/web_test.o $(WEB_PARTS) $(BUILD)/libtests.a \
		$(BUILD)/libsqlsm.a
	@mkdir -p $(@D)
	$(LINK) -lcmocka

tests/ibsim/web_test.sh.run: $(BUILD)/tests/promtool
$(BUILD)/tests/promtool:
	@mkdir -p $(@D)
	scripts/fetch-promtool.sh $@

# make bench-scrape   times /metrics, and UFM's lists
.PHONY: bench-scrape
bench-scrape: all
	printf '\nA scrape\n' && SQLSM_BUILD=$(BUILD) tests/bench/scrape.sh '$(RADIX)'
