# smctl. Its work is done by src/client, which sqlsm-web uses too.

all: $(BUILD)/smctl
$(BUILD)/smctl: $(call objects,tools/smctl/*.c) $(BUILD)/libsqlsm.a
	$(LINK)

INSTALLED_PROGRAMS += $(foreach file,$(wildcard etc/slurm/*),$(file):$(PREFIX)/share/sqlsm/$(file:etc/%=%))
SHELL_FILES += $(wildcard etc/slurm/*)
