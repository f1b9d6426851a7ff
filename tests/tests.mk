# The targets that test; docs/testing.md describes them. `make test T=PATTERN` selects tests.
TEST_CC ?= cc
STATIC_CC := $(if $(shell command -v musl-gcc 2>/dev/null),musl-gcc,$(TEST_CC))
# Programs that only serve the tests are the same for every build of mpilite.
TEST_BUILD ?= build/tests
export TEST_BUILD
CORES := $(shell nproc)
# A make of its own, so that building is parallel while the suites still run in turn.
BUILD_ALL = $(MAKE) -s --no-print-directory $(if $(findstring jobserver,$(MAKEFLAGS)),,-j$(CORES))

include tests/mpi/mpi.mk
include tests/board/board.mk

TOOLS := $(patsubst tests/%.c,$(TEST_BUILD)/%,$(wildcard tests/tools/*.c))
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

$(TEST_BUILD)/tools/%: tests/tools/%.c
	@mkdir -p $(@D)
	$(STATIC_CC) $(LANGUAGE) $(WARNINGS) -O2 -static -pthread -o $@ $<

# Unit tests and fuzz targets link with an archive of the product, made by whichever compiler they need.
$(BUILD)/product.a: $(filter-out $(BUILD)/mpilite.o,$(OBJECTS))
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/test_%: tests/unit/test_%.c $(BUILD)/product.a
	$(CC) $(LANGUAGE) $(WARNINGS) $(CFLAGS) $(LDFLAGS) $(WRAPPED) -MMD -MP -o $@ $< $(filter %.o,$^) $(BUILD)/product.a \
		$(shell pkg-config --cflags --libs check)

SIMULATOR := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/simulator/*.c))
$(BUILD)/test_simulator: $(SIMULATOR)
# tests/simulator/coverage.c counts the calls of these two.
$(BUILD)/test_simulator: WRAPPED := -Wl,--wrap=handler_for,--wrap=verdict_gives_way
$(BUILD)/test_share_cache: WRAPPED := -Wl,--wrap=time

$(BUILD)/fuzz_%: tests/fuzz/fuzz_%.c $(BUILD)/product.a
	$(CC) $(LANGUAGE) $(CFLAGS) -fsanitize=fuzzer -MMD -MP -o $@ $< $(BUILD)/product.a

-include $(wildcard $(BUILD)/test_*.d $(BUILD)/fuzz_*.d $(SIMULATOR:.o=.d))

UNITS := $(basename $(notdir $(wildcard tests/unit/test_*.c)))
FUZZERS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 5
FUZZ_SEED ?= 1

setup:
	@tests/setup

setup-all:
	@tests/setup all

test: test-unit
	@$(MAKE) --no-print-directory test-e2e

test-unit:
	$(if $(UNITS),,$(error there is no unit test in tests/unit))
	+@$(BUILD_ALL) BUILD=build/unit CC=$(TEST_CC) CFLAGS='-O1 -g' LDFLAGS= run-units

run-units: $(UNITS:%=$(BUILD)/%)
	@status=0; for unit in $^; do $$unit || status=1; done; exit $$status

test-e2e:
	+@$(BUILD_ALL) $(BINARY) $(TOOLS) $(DEBIAN_PROGRAMS)
	@MPILITE=$(BINARY) tests/run tests/e2e $(T:%='%')

test-cluster:
	+@$(BUILD_ALL) $(BINARY) test-programs
	@MPILITE=$(BINARY) tests/run tests/cluster $(T:%='%')

test-checkpoints:
	+@$(BUILD_ALL) $(BINARY) test-programs
	@MPILITE=$(BINARY) tests/run tests/soak/checkpoints.sh $(T:%='%')

soak:
	+@$(BUILD_ALL) $(BINARY) test-programs
	@SEED=$${SEED:-$$(od -An -N3 -tu4 /dev/urandom | tr -d ' ')} MPILITE=$(BINARY) \
		SOAK_JOBS='$(JOBS)' SOAK_FAULTS='$(FAULTS)' tests/run -v -j 8 tests/soak/long.sh >build/soak.log; \
		status=$$?; awk -f tests/soak/total.awk build/soak.log; exit $$status

bench:
	+@$(BUILD_ALL) $(BINARY) test-programs bench-programs
	@MPILITE=$(BINARY) tests/bench/bench $(T)

test-programs: $(TOOLS) mpi-programs

# With gcc's shared runtimes, UBSan ignores log_path and its reports would be lost.
# Each login copies the binary and each start would relocate it, so it has only line numbers and a fixed address.
SANITIZE := BUILD=build/sanitize BINARY=build/sanitize/mpilite CC=gcc CFLAGS='-O1 -g1 -fno-pie $(SANITIZERS)' \
	LDFLAGS='-no-pie -static-libasan -static-libubsan'
test-sanitize:
	+@CK_TIMEOUT_MULTIPLIER=5 $(BUILD_ALL) $(SANITIZE) run-units
	@SANITIZED=true $(MAKE) --no-print-directory $(SANITIZE) test-e2e

fuzz:
	$(if $(FUZZERS),,$(error there is no fuzz target in tests/fuzz))
	+@$(BUILD_ALL) BUILD=build/fuzz CC=clang CFLAGS='-O1 -g $(SANITIZERS) -fsanitize=fuzzer-no-link' \
		$(FUZZERS:%=run-fuzz-%)

# libFuzzer writes only to its first directory, which starts empty so that a run can be repeated.
run-fuzz-%: $(BUILD)/fuzz_%
	@rm -rf $<.corpus && mkdir $<.corpus
	@$< -seed=$(FUZZ_SEED) -max_total_time=$(FUZZ_SECONDS) -timeout=10 -artifact_prefix=$<. \
		$<.corpus $(wildcard tests/fuzz/seeds/$*) >$<.log 2>&1 || { tail -n 80 $<.log; exit 1; }
	@echo "fuzz_$*: $$(tail -n 1 $<.log)"

LINT_C := $(SOURCES) $(wildcard tests/*/*.c examples/*.c)
LINT_HEADERS := $(wildcard *.h src/*/*.h src/*/*/*.h tests/*/*.h)
LINT_SHELL = $(sort $(wildcard tests/*/*.sh docs/*.bash docs/*/*.bash) \
	$(shell grep -rIlE '^.!.*[/ ](ba)?sh$$' .ci tests examples docs --exclude-dir=seeds))

lint:
	+@$(BUILD_ALL) -k -Otarget BUILD=build/lint BINARY=build/lint/mpilite CFLAGS='-O2 -Werror' \
		lint-format lint-shell lint-manual lint-layers build/lint/mpilite $(LINT_C:%=lint-tidy/%)

lint-format:
	clang-format --dry-run -Werror $(LINT_C) $(LINT_HEADERS)

lint-shell:
	shellcheck -x $(LINT_SHELL)

lint-manual:
	mandoc -T lint docs/mpilite.1

lint-layers: $(OBJECTS)
	tests/layers $(BUILD)

# With `shallow`, the static analyzer follows only calls of small functions, in half the time.
ANALYZER ?= deep
lint-tidy/%:
	clang-tidy --quiet $* -- $(LANGUAGE) $(LINT_MPI) $(PMIX_HEADERS) -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang mode=$(ANALYZER)

LINT_MPI = $(MPICH_HEADERS)
lint-tidy/tests/mpi/shmem.c: LINT_MPI = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I ompi-c))

.PRECIOUS: $(BUILD)/fuzz_%
.PHONY: setup setup-all test test-unit run-units test-e2e test-cluster test-checkpoints test-programs test-sanitize soak \
	bench fuzz lint lint-format lint-shell lint-manual lint-layers
