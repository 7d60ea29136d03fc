VERSION := 0.1.0
SONAME := libafterlog.so.1

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
CFLAGS ?= -O2 -g
BUILD ?= build
# From the compiler, so that a cross build needs only CC.
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)
ARCHIVER ?= $(shell $(CC) -print-prog-name=ar)

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(WERROR)
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -I. -DAFTERLOG_VERSION='"$(VERSION)"'
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) -pthread -MMD -MP $(CPPFLAGS) $(CFLAGS) $(SANITIZE)
# No lazy binding, which would run the dynamic linker on a signal stack. No link-time optimization,
# since the static library is one object whose inner symbols are made local.
COMPILE_CLIENT = $(COMPILE) -fPIC -fno-plt -fno-lto -fvisibility=hidden -fasynchronous-unwind-tables
LINK = $(CC) -pthread $(CFLAGS) $(SANITIZE) $(LDFLAGS)

LIBRARIES := liburing inih libdw libelf libzstd jansson libsystemd libarchive
LIBRARY_CFLAGS = $(shell pkg-config --cflags $(LIBRARIES) 2>/dev/null)
# As needed, so that the service does not load what only the command uses.
LIBRARY_LDLIBS = -Wl,--as-needed $(shell pkg-config --libs $(LIBRARIES)) -liberty -ldl -lrt -lm

# The client does not read rings, so it leaves that part of shm/ out.
SHM_SOURCES := $(wildcard shm/*/*.c)
CLIENT_SOURCES := $(filter-out libclient/examples/%,$(wildcard libclient/*/*.c)) $(filter-out shm/read/history.c shm/read/ring_reader.c,$(SHM_SOURCES))
PRELOAD_SOURCES := $(wildcard libclient/adapters/preload/*.c libclient/adapters/preload/*/*.c \
	libclient/adapters/recorder/*.c libclient/adapters/torch/*.c)
CORE_SOURCES := $(SHM_SOURCES) $(filter-out %main.c,$(wildcard config/*.c collectord/*/*.c collectord/*/*/*.c))
CLIENT_OBJECTS := $(CLIENT_SOURCES:%.c=$(BUILD)/client/%.o)
PRELOAD_OBJECTS := $(PRELOAD_SOURCES:%.c=$(BUILD)/client/%.o)
CORE_OBJECTS := $(CORE_SOURCES:%.c=$(BUILD)/core/%.o)
HEADERS := libclient/include/afterlog.h libclient/include/afterlog.hpp $(wildcard libclient/include/afterlog/*)

PRELOAD := libafterlog-preload.so
CLIENT := $(BUILD)/lib/libafterlog.so $(BUILD)/lib/libafterlog.a $(BUILD)/lib/$(PRELOAD)
PROGRAMS := $(BUILD)/bin/afterlog $(BUILD)/bin/afterlog-collectord
PROBE := $(BUILD)/libexec/afterlog/afterlog-probe
WITNESS := $(BUILD)/libexec/afterlog/signal-witness
NEEDS = CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' CFLAGS='$(CFLAGS)' packaging/needs
SUBMAKE = $(MAKE) --silent --no-print-directory $(if $(findstring j,$(firstword $(MAKEFLAGS))$(filter -j%,$(MAKEFLAGS))),,-j$(shell nproc))

# How a program outside the library is built against it.
USE_CLIENT = -Ilibclient/include -L$(BUILD)/lib -Wl,-rpath,'$$ORIGIN/../lib' -lafterlog

# `make V=1` shows the commands.
Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-6s %s\n' $(1) $@;) mkdir -p $(@D)

.PHONY: all client install deb rpm demo clean needs-client needs-build
.DELETE_ON_ERROR:

all: needs-build $(CLIENT) $(PROGRAMS) $(PROBE) $(WITNESS) $(BUILD)/libexec/afterlog/$(PRELOAD)
client: $(CLIENT)

needs-client:
	@$(NEEDS) check client
needs-build:
	@$(NEEDS) check client build

$(BUILD)/client/%.o: %.c | needs-client
	$(call say,CC)
	$(Q)$(COMPILE_CLIENT) -c $< -o $@

$(BUILD)/core/%.o: %.c | needs-build
	$(call say,CC)
	$(Q)$(COMPILE) $(LIBRARY_CFLAGS) -c $< -o $@

$(addprefix $(BUILD)/core/collectord/cli/page/,verdict_page.o nodes_page.o): $(filter-out %.c %.h,$(wildcard collectord/cli/page/*))

# Before glibc 2.34 dlsym() is in libdl, which the client's weak references alone would not load.
$(BUILD)/lib/$(SONAME): $(CLIENT_OBJECTS) libclient/libafterlog.map
	$(call say,LINK)
	$(Q)$(LINK) -shared -Wl,-soname,$(SONAME),-z,nodelete,-z,now,--as-needed \
		-Wl,--version-script=libclient/libafterlog.map $(CLIENT_OBJECTS) -lrt -Wl,--no-as-needed -ldl -o $@

$(BUILD)/lib/libafterlog.so: $(BUILD)/lib/$(SONAME)
	$(Q)ln -sf $(SONAME) $@

# It holds the whole client, so that it never meets another release's inner functions. Its symbols
# have no version, and so stand in for every version of libc's.
$(BUILD)/lib/$(PRELOAD): $(PRELOAD_OBJECTS) $(filter-out %/jvm.o,$(CLIENT_OBJECTS))
	$(call say,LINK)
	$(Q)$(LINK) -shared -Wl,-soname,$(PRELOAD),-z,nodelete,-z,now,--as-needed $^ -ldl -lrt -o $@

# Where `afterlog run` finds it, whatever LIBDIR is.
$(BUILD)/libexec/afterlog/$(PRELOAD): $(BUILD)/lib/$(PRELOAD)
	$(call say,LINK)
	$(Q)ln -sfr $< $@

$(BUILD)/lib/libafterlog.a: $(CLIENT_OBJECTS)
	$(call say,AR)
	$(Q)$(CC) -r -nostdlib $^ -o $(BUILD)/client/afterlog.o
	$(Q)$(OBJCOPY) --localize-hidden $(BUILD)/client/afterlog.o
	$(Q)rm -f $@ && $(ARCHIVER) rcs $@ $(BUILD)/client/afterlog.o

$(BUILD)/core/core.a: $(CORE_OBJECTS)
	$(call say,AR)
	$(Q)rm -f $@ && $(ARCHIVER) qcs $@ $^

$(BUILD)/bin/afterlog: $(BUILD)/core/collectord/cli/main.o $(BUILD)/core/core.a
$(BUILD)/bin/afterlog-collectord: $(BUILD)/core/collectord/daemon/main.o $(BUILD)/core/core.a
$(WITNESS): $(BUILD)/core/collectord/cli/run/witness_main.o $(BUILD)/core/core.a
$(PROGRAMS) $(WITNESS):
	$(call say,LINK)
	$(Q)$(LINK) $^ $(LIBRARY_LDLIBS) -o $@

# Unoptimized, so that its functions keep their names.
$(PROBE): libclient/examples/probe.c $(HEADERS) $(BUILD)/lib/libafterlog.a
	$(call say,LINK)
	$(Q)$(CC) -pthread $(LANGUAGE) $(WARNINGS) $(CFLAGS) -O0 $(LDFLAGS) -Ilibclient/include $< \
		$(BUILD)/lib/libafterlog.a $(CLIENT_SANITIZE) -fno-sanitize=null -lrt -o $@

include libclient/adapters/adapters.mk

# The run path lets a program find the library under a prefix that the loader does not search.
comma := ,
RPATH := $(if $(filter /usr,$(PREFIX)),,-Wl$(comma)-rpath$(comma)$${libdir})
ROOT = $(DESTDIR)$(PREFIX)
LIBRARY_ROOT = $(DESTDIR)$(LIBDIR)
MANUALS := $(wildcard packaging/man/*.[1358])

install: all
	install -D -m 755 -t '$(ROOT)/bin' $(PROGRAMS)
	install -D -m 755 -t '$(ROOT)/libexec/afterlog' $(PROBE) $(WITNESS) $(ADAPTERS)
	install -D -m 644 -t '$(ROOT)/include' $(wordlist 1,2,$(HEADERS))
	install -D -m 644 -t '$(ROOT)/include/afterlog' $(wordlist 3,$(words $(HEADERS)),$(HEADERS))
	install -D -m 755 -t '$(LIBRARY_ROOT)' $(BUILD)/lib/$(SONAME) $(BUILD)/lib/$(PRELOAD)
	ln -sfr '$(LIBRARY_ROOT)/$(PRELOAD)' '$(LIBRARY_ROOT)/$(SONAME)' '$(ROOT)/libexec/afterlog'
	ln -sf $(SONAME) '$(LIBRARY_ROOT)/libafterlog.so'
	install -m 644 -t '$(LIBRARY_ROOT)' $(BUILD)/lib/libafterlog.a
	install -D -m 644 -t '$(ROOT)/share/afterlog' config/afterlog.ini $(wildcard packaging/slurm/* packaging/prometheus/*)
	sed -e "s|@PREFIX@|$$(realpath -ms '$(PREFIX)' | sed 's/ /\\\\ /g')|" -e 's|@VERSION@|$(VERSION)|' -e 's|@RPATH@|$(RPATH)|' \
		-e "s|@LIBDIR@|$$(realpath -ms --relative-base='$(PREFIX)' '$(LIBDIR)' | sed 's/ /\\\\ /g; s,^[^/],$${prefix}/&,')|" \
		libclient/afterlog.pc.in | install -D -m 644 /dev/stdin '$(LIBRARY_ROOT)/pkgconfig/afterlog.pc'
	install -D -m 644 -t '$(ROOT)/lib/systemd/system' systemd/afterlog.socket
	sed "s|@BINDIR@|$$(realpath -ms '$(PREFIX)/bin' | sed 's/%/%%/g')|" systemd/afterlog.service.in | \
		install -m 644 /dev/stdin '$(ROOT)/lib/systemd/system/afterlog.service'
	for page in $(MANUALS); do install -D -m 644 -t '$(ROOT)/share/man/man'"$${page##*.}" $$page || exit; done
	install -D -m 644 packaging/afterlog.bash '$(ROOT)/share/bash-completion/completions/afterlog'

# The project names no maintainer. Whoever builds a package can name themselves.
PACKAGER ?= Local build <build@afterlog.invalid>
deb rpm: export PACKAGER := $(PACKAGER)

deb:
	@$(NEEDS) install client build deb
	+@$(SUBMAKE) all
	+@packaging/deb/build $(VERSION) $(BUILD)

rpm:
	@$(NEEDS) install client build rpm
	+@$(SUBMAKE) all
	+@rpmbuild -bb --quiet --build-in-place --nodeps packaging/afterlog.spec --define "packager $$PACKAGER" \
		--define 'afterlog_version $(VERSION)' --define '_smp_mflags %{nil}' --define '_topdir $(abspath $(BUILD))/rpm' \
		--define '_rpmdir $(abspath $(BUILD))' --define '_rpmfilename %%{name}-%%{version}-%%{release}.%%{arch}.rpm'
	@ls $(BUILD)/afterlog-$(VERSION)-*.rpm

include packaging/dist/dist.mk

$(BUILD)/examples/%: libclient/examples/%.c $(HEADERS) $(BUILD)/lib/libafterlog.so
	$(call say,CC)
	$(Q)$(LINK) -D_GNU_SOURCE $(WARNINGS) -g $< $(USE_CLIENT) -o $@

# The demo is meant to die of SIGSEGV, which a shell reports as 139.
demo:
	@$(NEEDS) install client build
	+@$(SUBMAKE) all $(BUILD)/examples/demo
	@echo; echo '$$ $(BUILD)/bin/afterlog run --dir $(BUILD)/demo -- $(BUILD)/examples/demo'
	@ulimit -c 0; exec 2>/dev/null; \
		(exec 2>&1; exec $(BUILD)/bin/afterlog run --dir $(BUILD)/demo -- $(BUILD)/examples/demo); \
		test $$? = 139

clean:
	rm -rf $(BUILD)

# Else make searches long chains of rules for a way to remake each of these, which takes seconds.
$(BUILD)/%.d: ;
.SUFFIXES:

-include tests/tests.mk
-include $(CLIENT_OBJECTS:.o=.d) $(PRELOAD_OBJECTS:.o=.d) $(wildcard $(BUILD)/core/*/*.d $(BUILD)/core/*/*/*.d $(BUILD)/core/*/*/*/*.d)
