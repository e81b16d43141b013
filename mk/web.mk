# sqlsm-web, and the tests that link its parts.

PAGE_KINDS := html js css svg
$(foreach kind,$(PAGE_KINDS),$(eval $(call embed,embedded_$(kind),tools/web/pages/*.$(kind))))

WEB_PARTS := $(filter-out %/main.o,$(call objects,tools/web/*.c)) \
	$(PAGE_KINDS:%=$(BUILD)/gen/embedded_%.o)

all: $(BUILD)/sqlsm-web
$(BUILD)/sqlsm-web: $(BUILD)/obj/tools/web/main.o $(WEB_PARTS) $(BUILD)/libsqlsm.a
	$(LINK)
