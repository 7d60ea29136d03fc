# The archive that runs wherever it is unpacked. The top Makefile includes this.

.PHONY: dist dist-build

DIST_GLIBC := 2.28
DIST_CUDA ?= 13
DIST_ARCH := $(shell uname -m)
DIST_ARCHIVE := $(BUILD)/afterlog-$(VERSION)-linux-$(DIST_ARCH).tar.gz
DIST_BUILD := $(BUILD)/dist
DIST_TOOLS := $(abspath $(BUILD))/dist-tools-cuda$(DIST_CUDA)
DIST_GPU_TEST := $(DIST_BUILD)/tests/test_gpu $(DIST_BUILD)/programs/nccl_ranks
DIST_TRIPLE := $(DIST_ARCH)-conda-linux-gnu

# libarchive is static and its unused formats are dropped, since they would bring OpenSSL, libxml2 and
# ICU. The run path is a DT_RPATH, which a user's LD_LIBRARY_PATH cannot override.
DIST_LDLIBS := -Wl,--as-needed,--gc-sections,--disable-new-dtags,-rpath,\$$$$ORIGIN/../lib/afterlog \
	-l:libarchive.a -linih -liberty -luring -ldw -lelf -lzstd -ljansson \
	-l:libsystemd.so.0 -l:libz.so.1 -l:liblzma.so.5 -lbz2 -ldl -lrt -lm

# conda-forge's cmocka deprecates assertions whose replacements Debian's lacks.
DIST_MAKE = $(SUBMAKE) BUILD=$(DIST_BUILD) CC=$(DIST_TOOLS)/bin/$(DIST_TRIPLE)-gcc \
	CPPFLAGS='-isystem $(DIST_TOOLS)/include' CFLAGS='-O2 -Wno-deprecated-declarations' \
	LDFLAGS='-L$(DIST_TOOLS)/lib -Wl,-rpath-link,$(DIST_TOOLS)/lib -fdebug-prefix-map=$(DIST_TOOLS)=.' \
	TEST_FLAGS='-Ilibclient/include -DSOURCE_DIR=\".\" -DBUILD_DIR=\".\"' \
	CUDA_HOME=$(DIST_TOOLS) LIBRARY_CFLAGS= LIBRARY_LDLIBS='$(DIST_LDLIBS)'

# The cache and its lock are those of tests/python.mk.
$(DIST_TOOLS)/.made: packaging/dist/toolchain
	@$(NEEDS) install client build
	@mkdir -p $(BUILD)
	@flock $(BUILD)/conda.lock $< $(@D) $(abspath $(BUILD))/conda.cache $(DIST_GLIBC) $(DIST_CUDA)
	@rm -rf $(DIST_BUILD) && touch $@

# DIST_TARGETS names more to build under DIST_BUILD. With the link, it also runs where it lies.
dist-build: $(DIST_TOOLS)/.made
	@mkdir -p $(DIST_BUILD)/lib && ln -sfn $(DIST_TOOLS)/lib $(DIST_BUILD)/lib/afterlog
	+@$(DIST_MAKE) all $(DIST_GPU_TEST) $(DIST_TARGETS)

dist: dist-build
	@rm -rf $(DIST_BUILD)/root
	+@umask 022 && $(DIST_MAKE) install DESTDIR=$(DIST_BUILD)/root PREFIX=/afterlog LIBDIR=/afterlog/lib
	@install -D -t $(DIST_BUILD)/root/afterlog/test $(DIST_GPU_TEST) tests/gpu/run
	@packaging/dist/pack $(DIST_BUILD)/root/afterlog $(DIST_TOOLS) $(DIST_ARCHIVE)
