/* The input is read as an ELF file, and as the loader's cache. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/libraries.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("input", 0);
    struct elf elf;
    if (fd < 0 || !file_write(fd, data, size))
        abort();
    if (elf_read(fd, &elf)) {
        for (uint32_t i = 0; i < elf.needed.count; i++)
            if (!*elf.needed.items[i])
                abort();
        elf_free(&elf);
    }
    close(fd);
    struct strings paths = libraries_in_cache(reader_of(data, size), "liba.so");
    strings_free(&paths);
    return 0;
}
