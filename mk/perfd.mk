# sqlsm-perfd, and the tests that link its parts.

PERFD_PARTS := $(filter-out %/main.o,$(call objects,tools/perfd/*.c))

all: $(BUILD)/sqlsm-perfd
$(BUILD)/sqlsm-perfd: $(BUILD)/obj/tools/perfd/main.o $(PERFD_PARTS) $(BUILD)/libsqlsm.a
	$(LINK)

PERFD_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/scenario/perfd_*_test.c))
$(PERFD_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/obj/tests/scenario/perfd_rig.o $(PERFD_PARTS) \
		$(BUILD)/libtests.a $(BUILD)/libsqlsm.a | $(BUILD)/smq
	@mkdir -p $(@D)
	$(LINK) -lcmocka
