# `make` builds into build/ and installs nothing. README.md lists the other targets.

VERSION := 0.1.0
ABI := 1

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
COMPLETIONDIR ?= $(DATADIR)/bash-completion/completions
SYSCONFDIR ?= /etc
BUILD ?= build

CFLAGS ?= -O2 -g
OBJCOPY ?= objcopy
PKG_CONFIG ?= pkg-config

REQUIRES := hwloc numa libdw libelf libcurl jansson inih yaml-0.1 zlib libzstd libmnl libarchive expat
# BPF=no leaves the BPF programs out, as does a lack of clang or libbpf. The build folder keeps a yes or a no, so that a
# later `sudo make install` installs what was built.
CLANG ?= clang
BPF_CHOICE := $(BUILD)/generated/bpf.choice
LAST_BPF := $(shell cat $(BPF_CHOICE) 2>/dev/null)
BPF ?= $(or $(LAST_BPF),$(shell command -v $(CLANG) >/dev/null && $(PKG_CONFIG) --atleast-version=1.0 libbpf 2>/dev/null && echo yes))
$(if $(filter-out yes no,$(BPF)),$(error BPF=$(BPF) is not known; give BPF=yes or BPF=no))
WITH_BPF := $(filter yes,$(BPF))
REQUIRES += $(if $(WITH_BPF),libbpf)
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla \
	-Wno-unknown-warning-option -Wno-format-truncation
COMPILE = -std=gnu11 -D_GNU_SOURCE -DSHARDKIT_VERSION='"$(VERSION)"' -DSHARDKIT_SYSCONFDIR='"$(SYSCONFDIR)"' \
	-Ilib -Ilib/include -Icmd -I$(BUILD)/generated $(PACKAGE_CFLAGS) $(CPPFLAGS)
PACKAGE_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(REQUIRES) 2>/dev/null))
LINK = $(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) -Wl,--as-needed -Wl,-z,relro,-z,now
# See cmd/common/memory_limit.c.
CHECKED_ALLOCATION := -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray
LIBS := $(shell $(PKG_CONFIG) --libs $(REQUIRES) 2>/dev/null) -liberty -lm -pthread
# The shared libarchive loads libxml2 and ICU: 3 MiB of a command's memory budget, and larger than the portable archive.
# Dropping the static one's unused sections leaves out the formats that need them.
COMMAND_LIBARCHIVE ?= $(if $(wildcard $(shell $(CC) -print-file-name=libarchive.a)), \
	-Xlinker --gc-sections -l:libarchive.a -llzma -lzstd -lbz2 -lnettle,-larchive)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))
COMMANDS := $(notdir $(wildcard cmd/shard*))
BPF_FOLDER := lib/source/heartbeat/bpf
BPF_COMPILE = -target bpf -ffreestanding -D__TARGET_ARCH_$(if $(filter x86_64%,$(shell $(CC) -dumpmachine)),x86,arm64) -Ilib \
	$(foreach triple,$(shell $(CC) -print-multiarch),-idirafter /usr/include/$(triple) -idirafter /usr/$(triple)/include) \
	$(PACKAGE_CFLAGS) -Wall -Wextra -Wconversion -Wshadow
LIBRARY_OBJECTS := $(filter-out $(BUILD)/obj/$(BPF_FOLDER)/%,$(call objects,lib/*/*.c lib/*/*/*.c lib/*/*/*/*.c)) \
	$(call objects,$(addprefix $(BPF_FOLDER)/,$(if $(WITH_BPF),hook_share.c programs.c reports.c sleeps.c watcher.c,left_out.c)))
GENERATED := $(if $(WITH_BPF),$(BUILD)/generated/stalls.bpf.inc) $(BUILD)/generated/runtimes.inc $(BUILD)/generated/syscalls.inc \
	$(BUILD)/generated/page.html.inc $(BUILD)/generated/page.css.inc $(BUILD)/generated/page.js.inc
# Each uses only those before it.
PAGE_SCRIPTS := $(patsubst %,lib/output/page/%.js,data format view widgets stacks verdict stalls timeline summary flame functions callers main)
DESCRIPTIONS := $(sort $(wildcard integrations/runtimes/*.ini)) integrations/demo/demo.ini
INTERNAL := $(BUILD)/obj/libinternal.a
SHARED := libshardkit.so.$(VERSION)
PROGRAMS := $(COMMANDS:%=$(BUILD)/bin/%) $(BUILD)/bin/sharddemo
MANUALS := $(COMMANDS:%=$(BUILD)/man/%.1)
PORTABLE := $(BUILD)/portable/shardkit-$(VERSION)
PLATFORM := linux-$(shell uname -m)
# The manual, and what it links to.
DOCUMENTS = $(sort README.md $(wildcard docs/*) LICENSE \
	$(shell grep -ohE '\((\.\./)?(lib|cmd|integrations|tests)/[^)]*' README.md docs/*.md | sed -E 's|^.(\.\./)?||'))
DISTRIBUTED := .ci .clang-format .clang-tidy .gitignore GNUmakefile LICENSE README.md cmd docs integrations lib tests

.PHONY: all programs packages install uninstall dist deb portable rpm image demo clean
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:

all: programs $(BUILD)/lib/libshardkit.a $(BUILD)/lib/$(SHARED) $(MANUALS)
programs: $(PROGRAMS)
	@$(if $(WITH_BPF),,echo 'Built without BPF, $(if $(BPF),as BPF=no asked,which needs clang and libbpf 1.0): see docs/stalls.md for what that leaves out.' >&2)

packages:
	@integrations/packages check build

$(BUILD)/obj/%.o: %.c GNUmakefile | packages $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(WARNINGS) $(WERROR) -ffile-prefix-map=$(CURDIR)=. -fPIC -fvisibility=hidden -fstack-protector-strong $(CFLAGS) $(SANITIZE) -MMD -MP -c $< -o $@

AS_C_STRING = sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/'

$(BUILD)/generated/page.%.inc: lib/output/page/page.%
	@mkdir -p $(@D)
	$(AS_C_STRING) $< > $@

$(BUILD)/generated/page.js.inc: $(PAGE_SCRIPTS)
	@mkdir -p $(@D)
	$(AS_C_STRING) $^ > $@

# The descriptions become C strings. The folder is a prerequisite so that removing one counts too.
$(BUILD)/generated/runtimes.inc: $(DESCRIPTIONS) integrations/runtimes
	@mkdir -p $(@D)
	for file in $(filter %.ini,$^); do \
		echo "{ \"$${file##*/}\","; $(AS_C_STRING) "$$file"; echo '},'; \
	done > $@

$(BUILD)/generated/stalls.bpf.inc: $(BPF_FOLDER)/stalls.bpf.c $(wildcard $(BPF_FOLDER)/*.h) $(BPF_FOLDER)/../beat.h lib/base/bounds.h
	@mkdir -p $(@D)
	$(CLANG) $(BPF_COMPILE) $(WERROR) -O2 -g -fdebug-prefix-map=$(CURDIR)=. -c $< -o $(@:.inc=.o)
	od -An -v -tu1 $(@:.inc=.o) | sed 's/[0-9][0-9]*/&,/g' > $@

$(BUILD)/generated/syscalls.inc: | packages
	@mkdir -p $(@D)
	echo '#include <sys/syscall.h>' | $(CC) -E -dM - | sed -n 's/^#define SYS_\([a-z0-9_]*\) .*/[SYS_\1] = "\1",/p' > $@

# The phony prerequisite is there only when the choice has changed.
$(BPF_CHOICE): $(if $(filter-out =$(LAST_BPF),=$(BPF)),packages)
	@mkdir -p $(@D)
	echo '$(BPF)' > $@

$(INTERNAL): $(LIBRARY_OBJECTS) $(BPF_CHOICE)
	rm -f $@ && $(AR) rcs $@ $(LIBRARY_OBJECTS)

# Merged into one object first, so that our internal names cannot clash with those of a program that links it.
$(BUILD)/lib/libshardkit.a: $(LIBRARY_OBJECTS) $(BPF_CHOICE)
	@mkdir -p $(@D)
	$(CC) -r -nostdlib $(LIBRARY_OBJECTS) -o $(BUILD)/obj/shardkit.o
	$(OBJCOPY) --localize-hidden $(BUILD)/obj/shardkit.o
	rm -f $@ && $(AR) rcs $@ $(BUILD)/obj/shardkit.o

$(BUILD)/lib/$(SHARED): $(LIBRARY_OBJECTS) $(BPF_CHOICE) lib/include/shardkit.map
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-soname,libshardkit.so.$(ABI) -Wl,--version-script=lib/include/shardkit.map $(LIBRARY_OBJECTS) $(LIBS) -o $@
	ln -sf $(SHARED) $(@D)/libshardkit.so.$(ABI)
	ln -sf $(SHARED) $(@D)/libshardkit.so

$(BUILD)/bin/sharddemo: $(call objects,integrations/demo/*.c)
	@mkdir -p $(@D)
	$(LINK) $^ -pthread -o $@

$(BUILD)/bin/%: $$(call objects,cmd/$$*/*.c cmd/common/*.c) $(INTERNAL)
	@mkdir -p $(@D)
	$(LINK) $^ $(CHECKED_ALLOCATION) $(LIBS:-larchive=$(COMMAND_LIBARCHIVE)) -lsmartcols -lncursesw -lmicrohttpd -o $@

$(BUILD)/man/%.1: cmd/$$*/$$*.1.scd | packages
	@mkdir -p $(@D)
	scdoc < $< > $@

install: all
	install -D -m 755 -t "$(DESTDIR)$(BINDIR)" $(PROGRAMS)
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $(BUILD)/lib/libshardkit.a $(BUILD)/lib/$(SHARED)
	ln -sf $(SHARED) "$(DESTDIR)$(LIBDIR)/libshardkit.so.$(ABI)"
	ln -sf $(SHARED) "$(DESTDIR)$(LIBDIR)/libshardkit.so"
	install -D -m 644 -t "$(DESTDIR)$(INCLUDEDIR)" lib/include/shardkit.h
	install -D -m 644 -t "$(DESTDIR)$(MANDIR)/man1" $(MANUALS)
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/lib/systemd/system" integrations/systemd/*.service
	install -D -m 644 -t "$(DESTDIR)$(DATADIR)/shardkit" $(DESCRIPTIONS) integrations/prometheus/shardkit.rules.yml integrations/prometheus/shardkit.dashboard.json \
		integrations/example/pegged.c
	for file in $(DOCUMENTS); do install -D -m 644 "$$file" "$(DESTDIR)$(DATADIR)/doc/shardkit/$$file" || exit; done
	for command in $(COMMANDS); do \
		install -D -m 644 integrations/completion/shardkit.bash "$(DESTDIR)$(COMPLETIONDIR)/$$command" || exit; \
	done
	sed 's|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|; s|@VERSION@|$(VERSION)|; s|@LIBS@|$(LIBS)|' \
		lib/include/shardkit.pc.in > $(BUILD)/shardkit.pc
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)/pkgconfig" $(BUILD)/shardkit.pc
	[ -n "$(DESTDIR)" ] || ldconfig 2>/dev/null || true

uninstall:
	for command in $(COMMANDS); do \
		rm -f "$(DESTDIR)$(BINDIR)/$$command" "$(DESTDIR)$(MANDIR)/man1/$$command.1" "$(DESTDIR)$(COMPLETIONDIR)/$$command"; \
	done
	rm -f "$(DESTDIR)$(BINDIR)/sharddemo" "$(DESTDIR)$(LIBDIR)"/libshardkit.* "$(DESTDIR)$(INCLUDEDIR)/shardkit.h" \
		"$(DESTDIR)$(LIBDIR)/pkgconfig/shardkit.pc" "$(DESTDIR)$(PREFIX)/lib/systemd/system"/shardprof-*.service
	rm -rf "$(DESTDIR)$(DATADIR)/shardkit" "$(DESTDIR)$(DATADIR)/doc/shardkit"

dist:
	@mkdir -p $(BUILD)
	tar --create --gzip --sort=name --owner=0 --group=0 --numeric-owner --transform 's|^|shardkit-$(VERSION)/|S' \
		--file $(BUILD)/shardkit-$(VERSION).tar.gz $(DISTRIBUTED)

deb: all
	@integrations/packages check deb
	rm -rf $(BUILD)/stage
	$(MAKE) --no-print-directory --silent install DESTDIR=$(abspath $(BUILD))/stage PREFIX=/usr \
		LIBDIR=/usr/lib/$$(dpkg-architecture -qDEB_HOST_MULTIARCH)
	integrations/debian/build $(BUILD)/stage $(VERSION) $(BUILD)

$(BUILD)/portable/parts/launcher: $(call objects,integrations/portable/*.c)
$(BUILD)/portable/parts/sharddemo: $(call objects,integrations/demo/*.c)
$(BUILD)/portable/parts/launcher $(BUILD)/portable/parts/sharddemo:
	@mkdir -p $(@D)
	$(LINK) -static-pie $^ -pthread -o $@

$(BUILD)/shardkit-$(VERSION)-$(PLATFORM).tar.gz: $(PROGRAMS) $(MANUALS) $(DOCUMENTS) $(wildcard integrations/*/*) \
		$(addprefix $(BUILD)/portable/parts/,launcher sharddemo)
	rm -rf $(PORTABLE)
	$(MAKE) --no-print-directory --silent install DESTDIR=$(abspath $(PORTABLE)) PREFIX=
	integrations/portable/build $(PORTABLE) $(BUILD)/portable/parts
	tar --create --gzip --sort=name --owner=0 --group=0 --numeric-owner -C $(dir $(PORTABLE)) --file $@ $(notdir $(PORTABLE))

portable: $(BUILD)/shardkit-$(VERSION)-$(PLATFORM).tar.gz

rpm: portable
	@integrations/packages install rpm
	rpmbuild --quiet -bb --define '_topdir $(abspath $(BUILD))/rpm' --define '_rpmdir $(abspath $(BUILD))' \
		--define '_build_name_fmt %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm' \
		--define 'shardkit_version $(VERSION)' --define 'tree $(abspath $(PORTABLE))' integrations/rpm/shardkit.spec

image: portable
	@integrations/packages install image
	integrations/image/build $(PORTABLE) $(VERSION) $(BUILD)/shardkit-$(VERSION)-$(PLATFORM).oci.tar

# A second make, because this one asked pkg-config before the packages were there.
demo:
	@integrations/packages install build bpf
	@$(MAKE) --no-print-directory --silent -j"$$(nproc)" programs
	@integrations/demo/run $(BUILD)/bin

clean:
	rm -rf $(BUILD)

include tests/tests.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
