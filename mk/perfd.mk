# sqlsm-perfd, and the tests and benchmarks that link its parts.

PERFD_PARTS := $(filter-out %/main.o,$(call objects,tools/perfd/*.c))

all: $(BUILD)/sqlsm-perfd
$(BUILD)/sqlsm-perfd: $(BUILD)/obj/tools/perfd/main.o $(PERFD_PARTS) $(BUILD)/libsqlsm.a
	$(LINK)
