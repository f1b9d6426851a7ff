# The programs for the emulated board, cross-built into $(TEST_BUILD)/mpi/board/, which the tests see as $BOARD.
BOARD_BUILD := $(TEST_BUILD)/mpi/board
BOARD_SYSROOT := $(CROSS_ROOT)/board/sysroot
BOARD_LIB := $(BOARD_SYSROOT)/usr/lib/aarch64-linux-gnu
BOARD_FLAGS_mpich4 := -isystem $(BOARD_SYSROOT)/usr/include/aarch64-linux-gnu/mpich -lmpich
BOARD_FLAGS_ompi4 := -isystem $(BOARD_LIB)/openmpi/include -L$(BOARD_LIB)/openmpi/lib -lmpi

$(BOARD_BUILD)/results-%: tests/board/results.c tests/mpi/common.h $(CROSS_ROOT)/board/kernel
	@mkdir -p $(@D)
	aarch64-linux-gnu-gcc --sysroot=$(BOARD_SYSROOT) $(LANGUAGE) $(WARNINGS) -Wno-undef -O1 -o $@ $< \
		-Wl,-rpath-link,$(BOARD_LIB) $(BOARD_FLAGS_$*)

$(BOARD_BUILD)/pmi1_client-%: tests/mpi/pmi1_client.c
	@mkdir -p $(@D)
	$(CC_$*) $(LANGUAGE) $(WARNINGS) -O2 -static -o $@ $<

$(CROSS_ROOT)/board/kernel:
	$(error there is no board in $(CROSS_ROOT); 'make setup-board' installs it)

board-programs: $(addprefix $(BOARD_BUILD)/,results-mpich4 results-ompi4 pmi1_client-aarch64 pmi1_client-armhf)
	ln -sfn $(abspath $(CROSS_ROOT))/board $(BOARD_BUILD)/system

setup-board:
	@tests/setup board

test-board: dist
	+@$(BUILD_ALL) $(BINARY) test-programs board-programs
	@MPILITE=$(BINARY) tests/run -j 1 tests/board $(T:%='%')

.PHONY: board-programs setup-board test-board
