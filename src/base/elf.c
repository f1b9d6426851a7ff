#include "base/elf.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

/* Far beyond any real file. They bound the work that a damaged one can cause. */
enum { MOST_SEGMENTS = 256, LARGEST_DYNAMIC = 64 << 10, LONGEST_STRING = 64 << 10, MOST_NEEDED = 1024 };

struct segment {
    uint32_t type;
    uint64_t offset, address, size;
};

struct file {
    int fd;
    struct elf *elf;
    struct segment segments[MOST_SEGMENTS];
    size_t segment_count;
    struct buffer bytes;
};

/* Up to `size` bytes, borrowed until `bytes` is used again. Fewer come at the end of the file. */
static struct reader read_at(int fd, struct buffer *bytes, uint64_t offset, size_t size)
{
    char *room = buffer_room(bytes, size + 1);
    ssize_t got = offset > INT64_MAX ? -1 : pread(fd, room, size, (off_t)offset);
    return reader_of(room, (size_t)GREATER(got, 0));
}

static uint64_t get_field(const struct elf *elf, struct reader *reader, size_t size)
{
    struct reader bytes = get_raw(reader, size);
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.size; i++)
        value = value << 8 | (uint8_t)bytes.data[elf->big_endian ? i : bytes.size - 1 - i];
    return value;
}

static size_t word_size(const struct elf *elf)
{
    return elf->wide ? 8 : 4;
}

static uint64_t get_word(const struct elf *elf, struct reader *reader)
{
    return get_field(elf, reader, word_size(elf));
}

static bool read_segments(struct file *file, uint64_t offset, size_t entry_size, size_t count)
{
    const struct elf *elf = file->elf;
    if (count > MOST_SEGMENTS || entry_size != (elf->wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr)))
        return false;
    struct reader table = read_at(file->fd, &file->bytes, offset, entry_size * count);
    for (; file->segment_count < count; file->segment_count++) {
        struct reader entry = get_raw(&table, entry_size);
        struct segment *segment = &file->segments[file->segment_count];
        segment->type = (uint32_t)get_field(elf, &entry, 4);
        get_raw(&entry, elf->wide ? 4 : 0); /* the flags, which come later in a 32-bit file */
        segment->offset = get_word(elf, &entry);
        segment->address = get_word(elf, &entry);
        get_word(elf, &entry); /* the physical address */
        segment->size = get_word(elf, &entry);
    }
    return !table.bad;
}

static bool read_header(struct file *file)
{
    struct elf *elf = file->elf;
    struct reader header = read_at(file->fd, &file->bytes, 0, sizeof(Elf64_Ehdr));
    const char *identity = get_raw(&header, EI_NIDENT).data;
    if (header.bad || memcmp(identity, ELFMAG, SELFMAG) != 0)
        return false;
    elf->wide = identity[EI_CLASS] == ELFCLASS64;
    elf->big_endian = identity[EI_DATA] == ELFDATA2MSB;
    if ((!elf->wide && identity[EI_CLASS] != ELFCLASS32) ||
        (!elf->big_endian && identity[EI_DATA] != ELFDATA2LSB))
        return false;
    uint64_t type = get_field(elf, &header, 2);
    elf->machine = (uint16_t)get_field(elf, &header, 2);
    get_raw(&header, 4 + word_size(elf)); /* the version and the entry point */
    uint64_t offset = get_word(elf, &header);
    get_raw(&header, word_size(elf) + 4 + 2); /* the sections' offset, the flags and the header's size */
    size_t entry_size = (size_t)get_field(elf, &header, 2), count = (size_t)get_field(elf, &header, 2);
    return !header.bad && (type == ET_EXEC || type == ET_DYN) &&
           read_segments(file, offset, entry_size, count);
}

/* The string that begins `skip` bytes into a part of the file, or NULL if it does not end in that part. */
static char *read_string(struct file *file, const struct segment *part, uint64_t skip)
{
    if (skip >= part->size || skip > UINT64_MAX - part->offset)
        return NULL;
    for (size_t size = 256; size <= LONGEST_STRING; size *= 16) {
        struct reader text =
            read_at(file->fd, &file->bytes, part->offset + skip, (size_t)LESSER(size, part->size - skip));
        if (memchr(text.data, '\0', text.size))
            return text_copy(text.data);
    }
    return NULL;
}

/* Where the table of strings lies in the file. Its size is 0 if no loaded segment holds it. */
static struct segment find_strings(const struct file *file, struct reader entries)
{
    struct segment table = {0};
    for (uint64_t tag; (tag = get_word(file->elf, &entries)) != DT_NULL;) {
        uint64_t value = get_word(file->elf, &entries);
        if (tag == DT_STRTAB)
            table.address = value;
        if (tag == DT_STRSZ)
            table.size = value;
    }
    for (const struct segment *load = file->segments; load < file->segments + file->segment_count; load++) {
        uint64_t skip = table.address - load->address;
        if (load->type == PT_LOAD && table.address >= load->address && skip < load->size &&
            skip <= UINT64_MAX - load->offset)
            return (struct segment){.offset = load->offset + skip,
                                    .size = LESSER(table.size, load->size - skip)};
    }
    return (struct segment){0};
}

static bool replace(char **field, char *text)
{
    free(*field);
    *field = text;
    return text != NULL;
}

static bool read_entry(struct file *file, const struct segment *strings, uint64_t tag, uint64_t value)
{
    struct elf *elf = file->elf;
    switch (tag) {
    case DT_NEEDED: {
        char *name = elf->needed.count < MOST_NEEDED ? read_string(file, strings, value) : NULL;
        bool sound = name && *name && strlen(name) < PATH_MAX;
        if (name)
            strings_take(&elf->needed, name);
        return sound;
    }
    case DT_SONAME:
        return replace(&elf->soname, read_string(file, strings, value));
    case DT_RPATH:
        return replace(&elf->rpath, read_string(file, strings, value));
    case DT_RUNPATH:
        return replace(&elf->runpath, read_string(file, strings, value));
    case DT_FLAGS_1:
        elf->no_default_directories = value & DF_1_NODEFLIB;
        return true;
    default:
        return true;
    }
}

static bool read_dynamic(struct file *file, const struct segment *dynamic)
{
    struct buffer bytes = {0};
    struct reader entries =
        read_at(file->fd, &bytes, dynamic->offset, (size_t)LESSER(dynamic->size, LARGEST_DYNAMIC));
    struct segment strings = find_strings(file, entries);
    bool sound = true;
    for (uint64_t tag; sound && (tag = get_word(file->elf, &entries)) != DT_NULL;)
        sound = read_entry(file, &strings, tag, get_word(file->elf, &entries));
    buffer_free(&bytes);
    return sound && !entries.bad;
}

static const struct segment *find_segment(const struct file *file, uint32_t type)
{
    for (size_t i = 0; i < file->segment_count; i++)
        if (file->segments[i].type == type)
            return &file->segments[i];
    return NULL;
}

bool elf_read(int fd, struct elf *elf)
{
    *elf = (struct elf){0};
    struct file file = {.fd = fd, .elf = elf};
    bool sound = read_header(&file);
    const struct segment *interpreter = find_segment(&file, PT_INTERP);
    const struct segment *dynamic = find_segment(&file, PT_DYNAMIC);
    sound = sound && (!interpreter || replace(&elf->interpreter, read_string(&file, interpreter, 0))) &&
            (!dynamic || read_dynamic(&file, dynamic));
    buffer_free(&file.bytes);
    if (!sound)
        elf_free(elf);
    return sound;
}

bool elf_read_path(const char *path, struct elf *elf)
{
    struct stat status;
    WAITING_FOR(path);
    int fd = file_open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    bool read = fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && elf_read(fd, elf);
    file_close(&fd);
    return read;
}

void elf_free(struct elf *elf)
{
    free(elf->interpreter);
    free(elf->soname);
    free(elf->rpath);
    free(elf->runpath);
    strings_free(&elf->needed);
    *elf = (struct elf){0};
}
