# What the programs are built with. SQLITE=FOLDER links the amalgamation that is there statically,
# in place of the system's SQLite.

# Each is HEADER:APT'S PACKAGE:DNF'S PACKAGE. debian/control and rpm/sqlsm.spec name the same.
LIBRARIES := \
	stdio.h:libc6-dev:glibc-devel \
	infiniband/umad.h:libibumad-dev:rdma-core-devel \
	openssl/ssl.h:libssl-dev:openssl-devel \
	systemd/sd-daemon.h:libsystemd-dev:systemd-devel \
	archive.h:libarchive-dev:libarchive-devel \
	event2/event.h:libevent-dev:libevent-devel \
	jansson.h:libjansson-dev:jansson-devel \
	ini.h:libinih-dev:inih-devel
BUILD_PACKAGES := gcc make libsqlite3-dev \
	$(foreach library,$(LIBRARIES),$(word 2,$(subst :, ,$(library))))

SQLITE_SOURCE := $(if $(SQLITE),$(abspath $(SQLITE:%sqlite3.c=%.))/sqlite3.c)
SQLITE_OBJECT := $(if $(SQLITE),$(BUILD)/sqlite/sqlite3.o)
SQLITE_CPPFLAGS := $(if $(SQLITE),-isystem $(dir $(SQLITE_SOURCE)) )-DSQLITE_ENABLE_SESSION \
	-DSQLITE_ENABLE_PREUPDATE_HOOK
# Debian's choices, wherever they change what a statement or a file name means.
SQLITE_OPTIONS := -DSQLITE_THREADSAFE=1 -DSQLITE_USE_URI -DSQLITE_SECURE_DELETE \
	-DSQLITE_ENABLE_MATH_FUNCTIONS -DSQLITE_ENABLE_DBSTAT_VTAB -DSQLITE_LIKE_DOESNT_MATCH_BLOBS \
	-DSQLITE_MAX_VARIABLE_NUMBER=250000 -DSQLITE_MAX_SCHEMA_RETRY=25 -DSQLITE_OMIT_LOAD_EXTENSION \
	-DHAVE_USLEEP -DHAVE_FDATASYNC -DHAVE_PREAD -DHAVE_PWRITE \
	-DHAVE_LOCALTIME_R -DHAVE_GMTIME_R -DHAVE_ISNAN

LIBS = -Wl,--as-needed -libumad $(if $(SQLITE),,-lsqlite3) -linih -levent_openssl \
	-levent_pthreads -levent -ljansson -lssl -lcrypto -lsystemd -larchive -lm

# Everything is compiled again for another release or another SQLite.
CONFIGURED := $(BUILD)/configured
CONFIGURATION := $(strip $(VERSION) $(SQLITE_SOURCE))
ifneq ($(shell cat $(CONFIGURED) 2>/dev/null),$(CONFIGURATION))
.PHONY: $(CONFIGURED)
endif
$(CONFIGURED): $(wildcard $(SQLITE_SOURCE))
	@scripts/check-dependencies.sh '$(SQLITE_SOURCE)' '$(LIBRARIES)' \
		$(CC) $(ALL_CPPFLAGS) $(LDFLAGS)
	@mkdir -p $(@D) && echo '$(CONFIGURATION)' >$@

$(BUILD)/sqlite/sqlite3.o: $(CONFIGURED)
	@mkdir -p $(@D)
	$(CC) $(SQLITE_CPPFLAGS) $(SQLITE_OPTIONS) $(CPPFLAGS) -pthread $(CFLAGS) -w -c -o $@ $(SQLITE_SOURCE)
