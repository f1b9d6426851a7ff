# `make` needs a C compiler and nothing else. The targets that test are in tests/tests.mk.
PREFIX ?= /usr/local
BUILD ?= build
BINARY ?= mpilite
LINKS ?= mpiexec mpirun
BIN = $(DESTDIR)$(PREFIX)/bin
SHARE = $(DESTDIR)$(PREFIX)/share
COMPLETION = "$(PREFIX)/bin/mpilite" --completion

# Linked statically, musl is a fraction of glibc's size. Without the redirection, make before 4.3 starts no shell.
ifeq ($(origin CC),default)
CC := $(if $(shell command -v musl-gcc 2>/dev/null),musl-gcc,cc)
endif
CFLAGS ?= -Os -fno-asynchronous-unwind-tables
LDFLAGS ?= -static -s
# RHEL and CentOS install the compiler without the static libc. The default flags then link with the shared one.
STATIC_FAILS = $(and $(filter file,$(origin LDFLAGS)), \
	$(shell echo 'int main(void) { return 0; }' | $(CC) -static -x c -o /dev/null - 2>/dev/null || echo yes))
NOT_STATIC = $(info $@: there is no static libc (glibc-static or musl), so each node needs this libc or a later one)-s
# Before glibc 2.34, threads and timers have libraries of their own.
LIBRARIES := -pthread -lrt
WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
	-Wundef -Wvla -Wwrite-strings
LANGUAGE := -std=c11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I. -Isrc

# Each of these is recorded in a file that every object depends on, so a change of compiler or flags rebuilds all.
SETTINGS := CC CPPFLAGS CFLAGS LDFLAGS
SETTING_FILES := $(SETTINGS:%=$(BUILD)/settings/%)
recorded = $(shell read -r value 2>/dev/null <$(BUILD)/settings/$1; printf %s "$$value")
# `make install` installs what was built, such as a cross build, unless its own command line says otherwise.
ifneq ($(and $(filter install%,$(MAKECMDGOALS)),$(call recorded,CC)),)
$(foreach name,$(SETTINGS),$(eval $(name) := $$(call recorded,$(name))))
endif

SOURCES := $(wildcard *.c src/*/*.c src/*/*/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)

$(BINARY): $(OBJECTS)
	$(CC) $(CFLAGS) $(if $(STATIC_FAILS),$(NOT_STATIC),$(LDFLAGS)) -Wl,--gc-sections -o $@ $^ $(LIBRARIES)

$(SETTING_FILES): $(BUILD)/settings/%:
	@mkdir -p $(@D)
	@printf '%s\n' '$(subst ','\'',$(strip $($*)))' >$@

define remake_if_changed
ifneq ($$(call recorded,$1),$$(strip $$($1)))
.PHONY: $(BUILD)/settings/$1
endif
endef
$(foreach name,$(SETTINGS),$(eval $(call remake_if_changed,$(name))))

$(BUILD)/%.o: %.c Makefile $(SETTING_FILES)
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -ffunction-sections -fdata-sections -MMD -MP -c -o $@ $<

# The completion files only ask the installed binary, so they cannot drift, and a cross build need not run.
install: $(BINARY)
	install -D -m 755 $(BINARY) "$(BIN)/mpilite"
	install -D -m 644 docs/mpilite.1 "$(SHARE)/man/man1/mpilite.1"
	printf '%s\n' 'eval "$$($(COMPLETION) bash)"' | \
		install -D -m 644 /dev/stdin "$(SHARE)/bash-completion/completions/mpilite"
	printf '%s\n' '#compdef mpilite' 'unfunction _mpilite' 'eval "$$($(COMPLETION) zsh)" && _mpilite "$$@"' | \
		install -D -m 644 /dev/stdin "$(SHARE)/zsh/site-functions/_mpilite"
	printf '%s\n' '$(COMPLETION) fish | source' | \
		install -D -m 644 /dev/stdin "$(SHARE)/fish/vendor_completions.d/mpilite.fish"

install-links: install
	@for link in $(LINKS:%="$(BIN)/%"); do \
		[ ! -e "$$link" ] || [ "$$(readlink "$$link")" = mpilite ] || \
		{ echo "$$link is another launcher's; move it away, or choose another PREFIX" >&2; exit 1; }; \
	done
	for link in $(LINKS); do ln -sf mpilite "$(BIN)/$$link" || exit; done

# A launcher seeks these names beside itself, for nodes of another CPU type.
DIST_FILES := mpilite.x86_64 mpilite.aarch64 mpilite.armhf mpilite.riscv64
# An alarm for a release that has linked in something large by accident: 768 KiB.
DIST_MOST_BYTES ?= 786432
CROSS_ROOT ?= /opt/mpilite-cross
export CROSS_ROOT
# The compiler that `make setup-all` made for a CPU type, or else one of the usual name.
musl_gcc = $(firstword $(wildcard $(CROSS_ROOT)/$1/bin/musl-gcc) $2-gcc)
CC_x86_64 ?= $(call musl_gcc,x86_64,x86_64-linux-musl)
CC_aarch64 ?= $(call musl_gcc,aarch64,aarch64-linux-musl)
CC_armhf ?= $(call musl_gcc,armhf,arm-linux-musleabihf)
CC_riscv64 ?= $(call musl_gcc,riscv64,riscv64-linux-musl)
# Only releases get link-time optimisation, which makes each link take seconds.
DIST_CFLAGS ?= -Os -flto=auto -fno-asynchronous-unwind-tables -fno-unwind-tables
DIST_LDFLAGS ?= -static -s
# musl-gcc does not ask for the linker's fix for an erratum of the Cortex-A53, which many boards have.
CFLAGS_aarch64 ?= -Wl,--fix-cortex-a53-843419
RELEASE = mpilite-$(shell sed -n 's/^.define VERSION "\(.*\)"/\1/p' mpilite.h)

dist:
	+@$(BUILD_ALL) $(DIST_FILES:%=dist-%)
	install -m 644 docs/mpilite.1 dist
	cd dist && sha256sum $(DIST_FILES) mpilite.1 >SHA256SUMS
	tar -czf dist/$(RELEASE).tar.gz -C dist --owner=0 --group=0 --transform 's|^|$(RELEASE)/|' \
		$(DIST_FILES) mpilite.1 SHA256SUMS

dist-mpilite.%:
	@command -v $(firstword $(CC_$*)) >/dev/null || \
		{ echo "there is no $(firstword $(CC_$*)); run 'make setup-all', or name a compiler in CC_$*" >&2; exit 1; }
	@mkdir -p dist
	@$(MAKE) BUILD=build/dist/$* BINARY=dist/mpilite.$* CC='$(CC_$*)' \
		CFLAGS='$(DIST_CFLAGS) $(CFLAGS_$*)' LDFLAGS='$(DIST_LDFLAGS)'
	@size=$$(wc -c <dist/mpilite.$*); [ "$$size" -le $(DIST_MOST_BYTES) ] || \
		{ echo "dist/mpilite.$* has $$size bytes, and a release may have $(DIST_MOST_BYTES)" >&2; exit 1; }

test-cluster: dist

clean:
	rm -rf build dist mpilite

.PHONY: install install-links dist clean
-include $(OBJECTS:.o=.d)
-include tests/tests.mk
