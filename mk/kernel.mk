# make check-kernel installs what is missing, then runs test-kernel and lints its module
# make test-kernel  the real programs on Debian's kernel, in QEMU: see docs/kernel-tests.md

KERNEL ?= amd64
KERNEL_CAN_RUN = $(filter x86_64,$(shell uname -m))
KERNEL_BUILD := $(BUILD)/linux-$(KERNEL)
KERNEL_PACKAGES := qemu-system-x86 cpio xz-utils zstd kmod libelf1 iproute2 iputils-ping \
	mount opensm infiniband-diags debhelper build-essential udev logrotate acl
KERNEL_TESTS := $(wildcard tests/kernel/*$(T)*_test.sh)
MODULE_FILES := $(wildcard tests/kernel/module/*)

# All that the guest holds, besides the libraries that these load.
GUEST_PROGRAMS := awk bash cat cut diff dmesg env grep head ln ls mkdir mkfifo mktemp mount od \
	realpath rm sed seq sleep sort stty tail tee timeout touch tr tsort unshare wc insmod ip ping \
	ibstat iblinkinfo ibnetdiscover dump_fts saquery sminfo smpquery opensm osmtest
GUEST_FILES := $(BUILD)/sqlsmd $(BUILD)/smq $(BUILD)/tests/ibsim/tap.so $(BUILD)/tests/ibsim/member \
	$(BUILD)/tests/kernel/model $(BUILD)/tests/kernel/mad_probe $(KERNEL_BUILD)/module/ib_model.ko \
	$(wildcard scripts/*.sh tests/ibsim/*.sh tests/*/*.awk tests/kernel/*.sh)
# And besides, in the guest that boots systemd.
SYSTEMD_GUEST_PROGRAMS := base64 chgrp chmod chown cp find getent gzip id ldconfig mv rmdir setpriv stat tar uniq

.PHONY: check-kernel test-kernel lint-module
check-kernel:
	scripts/install-packages.sh $(BUILD_PACKAGES) $(CHECK_PACKAGES) $(KERNEL_PACKAGES)
	$(MAKE) -j$(JOBS) --output-sync test-kernel lint-module

lint-module: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter %.c,$(MODULE_FILES)))

test-kernel: $(KERNEL_TESTS:%=%.run)

tests/kernel/%.sh.run: $(KERNEL_BUILD)/initramfs
	SQLSM_BUILD=$(BUILD) KERNEL_BUILD=$(KERNEL_BUILD) tests/kernel/boot.sh tests/kernel/$*.sh $(ONLY)

tests/kernel/systemd_test.sh.run: export INITRAMFS = $(KERNEL_BUILD)/initramfs-systemd
tests/kernel/systemd_test.sh.run: $(KERNEL_BUILD)/initramfs-systemd

$(KERNEL_BUILD)/vmlinux: tests/kernel/fetch.sh
	$< $(KERNEL) $(@D)

# Kbuild must take none of our variables for its own.
$(KERNEL_BUILD)/module/ib_model.ko: $(MODULE_FILES) $(KERNEL_BUILD)/vmlinux
	@rm -rf $(@D) && mkdir $(@D) && cp $(MODULE_FILES) $(@D)
	env -i PATH="$$PATH" make -s -C $(KERNEL_BUILD)/headers/ M=$(abspath $(@D)) \
		CONFIG_DEBUG_INFO_BTF_MODULES= modules

$(BUILD)/tests/kernel/%: $(BUILD)/obj/tests/kernel/%.o \
		$(call objects,tests/kernel/bridge.c tests/fabric/*.c) $(BUILD)/libsqlsm.a
	@mkdir -p $(@D)
	$(LINK)

$(KERNEL_BUILD)/initramfs: $(GUEST_FILES) mk/kernel.mk
	@tests/kernel/pack.sh $(GUEST_PROGRAMS) $(GUEST_FILES) $$($(CC) -print-file-name=libgcc_s.so.1) \
		$(KERNEL_BUILD)/modules/*.ko >$@

$(BUILD)/current.deb: all
	tests/package/deb.sh . $(BUILD) $@

# The kernel unpacks one archive after the other.
$(KERNEL_BUILD)/initramfs-systemd: $(KERNEL_BUILD)/initramfs $(BUILD)/current.deb
	@{ cat $< && tests/kernel/pack.sh $(SYSTEMD_GUEST_PROGRAMS) && \
		tests/kernel/pack-systemd.sh $(KERNEL_BUILD) $(filter %.deb,$^); } >$@

# The module is linted against the kernel's headers. A work request holds its pointers as integers.
$(BUILD)/tidy/tests/kernel/module/%.ok: tests/kernel/module/%.c .clang-tidy $(MODULE_FILES) \
		$(KERNEL_BUILD)/vmlinux
	@mkdir -p $(@D)
	@echo clang-tidy $<
	@clang-tidy --quiet --checks='-clang-analyzer-*,-performance-no-int-to-ptr' $< -- -std=gnu11 -w \
		-nostdinc -D__KERNEL__ -DMODULE -DKBUILD_MODNAME='"ib_model"' -DKBUILD_MODFILE='"ib_model"' \
		$(foreach tree,headers common-headers,$(addprefix -isystem $(KERNEL_BUILD)/$(tree)/,include \
		include/uapi include/generated/uapi arch/x86/include arch/x86/include/uapi \
		arch/x86/include/generated arch/x86/include/generated/uapi)) \
		-include linux/kconfig.h -include linux/compiler_types.h >$@.log 2>&1 || { cat $@.log; false; }
	@touch $@
