/* poke FILE: adds 1 to its first byte through a shared mapping, which it reads before it writes. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

int main(int argc, char **argv)
{
    int fd = argc == 2 ? open(argv[1], O_RDWR) : -1;
    volatile char *bytes = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED) {
        perror("poke");
        return 1;
    }
    char first = bytes[0];
    bytes[0] = (char)(first + 1);
    return 0;
}
