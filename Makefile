# `make` needs a C compiler and nothing else. The targets that test are in tests/tests.mk.
PREFIX ?= /usr/local
BUILD ?= build
BINARY ?= mpilite

# Linked statically, musl is a fraction of glibc's size.
ifeq ($(origin CC),default)
CC := $(if $(shell command -v musl-gcc),musl-gcc,cc)
endif
CFLAGS ?= -Os -fno-asynchronous-unwind-tables
LDFLAGS ?= -static -s
WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
	-Wundef -Wvla -Wwrite-strings
LANGUAGE := -std=c11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I.

SOURCES := $(wildcard *.c launcher/*.c agent/*.c pmi/*.c base/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)

$(BINARY): $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--gc-sections -o $@ $^

$(BUILD)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -ffunction-sections -fdata-sections -MMD -MP -c -o $@ $<

install: $(BINARY)
	install -D -m 755 $(BINARY) "$(DESTDIR)$(PREFIX)/bin/mpilite"

clean:
	rm -rf build dist mpilite

.PHONY: install clean
-include $(OBJECTS:.o=.d)
-include tests/tests.mk
