# The MPI test programs, built once for each library into $(TEST_BUILD)/mpi/LIBRARY/.
MPI_ROOT ?= /opt/mpilite-test
export MPI_ROOT

DEBIAN_LIBRARIES := mpich4 ompi4
CONDA_LIBRARIES := $(notdir $(wildcard $(addprefix $(MPI_ROOT)/,mpich5 mvapich intel ompi5)))

conda_flags = -isystem $(MPI_ROOT)/$1/include -L$(MPI_ROOT)/$1/lib -Wl,-rpath,$(MPI_ROOT)/$1/lib
MPICH_HEADERS = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I mpich))
PMIX_HEADERS = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I pmix))
MPI_FLAGS_mpich4 = $(MPICH_HEADERS) -lmpich
MPI_FLAGS_ompi4 = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags --libs ompi-c))
MPI_FLAGS_mpich5 = $(call conda_flags,mpich5) -lmpi
MPI_FLAGS_mvapich = $(call conda_flags,mvapich) -lmpi
MPI_FLAGS_ompi5 = $(call conda_flags,ompi5) -lmpi
# Intel's package has no headers, but the library keeps MPICH's binary interface.
MPI_FLAGS_intel = $(MPICH_HEADERS) $(call conda_flags,intel) -l:libmpi.so.12

mpi_programs = $(foreach library,$1,$(addprefix $(TEST_BUILD)/mpi/$(library)/,basic iterate dynamic peer_dies traffic hello))
DEBIAN_PROGRAMS := $(call mpi_programs,$(DEBIAN_LIBRARIES)) $(TEST_BUILD)/tools/pmi1_client \
	$(TEST_BUILD)/tools/pmi2_client $(TEST_BUILD)/tools/pmix_events $(TEST_BUILD)/tools/pmix_data $(TEST_BUILD)/mpi/ompi4/shmem
CONDA_PROGRAMS := $(call mpi_programs,$(CONDA_LIBRARIES)) \
	$(if $(filter ompi5,$(CONDA_LIBRARIES)),$(addprefix $(TEST_BUILD)/mpi/ompi5/,master_worker shmem))

define mpi_rule
$(TEST_BUILD)/mpi/$1/%: $2/%.c tests/mpi/common.h tests/mpi/mpi.mk
	@mkdir -p $$(@D)
	$$(TEST_CC) $$(LANGUAGE) $$(WARNINGS) -Wno-undef -O1 -g -o $$@ $$< $$(MPI_FLAGS_$1)
endef
$(foreach library,$(DEBIAN_LIBRARIES) $(CONDA_LIBRARIES),$(foreach directory,tests/mpi examples, \
	$(eval $(call mpi_rule,$(library),$(directory)))))

STEPS = $(TEST_CC) $(LANGUAGE) $(WARNINGS) -Wno-undef -O2 -o $@ $< $(MPI_FLAGS_$*)
$(TEST_BUILD)/mpi/%/steps_plain: tests/mpi/steps.c tests/mpi/common.h
	@mkdir -p $(@D)
	$(STEPS)
$(TEST_BUILD)/mpi/%/steps_threaded: tests/mpi/steps.c tests/mpi/common.h
	@mkdir -p $(@D)
	$(STEPS) -fopenmp

$(TEST_BUILD)/mpi/%/shmem: MPI_FLAGS_ompi4 += -loshmem
$(TEST_BUILD)/mpi/%/shmem: MPI_FLAGS_ompi5 += -loshmem

# Static, to start fast and to run on a node that has no libraries.
$(TEST_BUILD)/tools/pmi1_client: tests/mpi/pmi1_client.c
	@mkdir -p $(@D)
	$(STATIC_CC) $(LANGUAGE) $(WARNINGS) -O2 -static -o $@ $<

$(TEST_BUILD)/tools/pmi2_client: tests/mpi/pmi2_client.c
	@mkdir -p $(@D)
	$(TEST_CC) $(LANGUAGE) $(WARNINGS) -O1 -g -o $@ $< -lpmi2

$(TEST_BUILD)/tools/pmix_%: tests/mpi/pmix_%.c
	@mkdir -p $(@D)
	$(TEST_CC) $(LANGUAGE) $(WARNINGS) -O1 -g -o $@ $< $(PMIX_HEADERS) $(shell pkg-config --libs pmix)

mpi-programs: $(DEBIAN_PROGRAMS) $(CONDA_PROGRAMS)
bench-programs: $(foreach library,$(DEBIAN_LIBRARIES) $(CONDA_LIBRARIES), \
	$(addprefix $(TEST_BUILD)/mpi/$(library)/steps_,plain threaded))
.PHONY: mpi-programs bench-programs
