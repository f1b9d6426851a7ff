/*
 * What an ELF file tells the dynamic loader. Files of either word size and byte order are read, on any host,
 * and nothing in them is trusted.
 */
#ifndef BASE_ELF_H
#define BASE_ELF_H

#include "base/text.h"

struct elf {
    /* A program loads only libraries that agree with it in these three. */
    bool wide, big_endian;
    uint16_t machine;

    char *interpreter, *soname, *rpath, *runpath; /* NULL if it has none */
    struct strings needed;
    bool no_default_directories; /* linked with -z nodefaultlib */
};

/* False if the file is no program or shared library, or is damaged; then there is nothing to free. */
bool elf_read(int fd, struct elf *elf);
/* The same for a regular file. */
bool elf_read_path(const char *path, struct elf *elf);
void elf_free(struct elf *elf);

#endif
