/*
 * scribble SEED: writes lines of random length and bytes to stdout and stderr, in pieces of random size.
 * Each starts with "RANK.DESCRIPTOR.NUMBER ". The text depends only on SEED and MPILITE_RANK.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { TOTAL = 1 << 20, LONGEST = 1 << 17 };

static uint64_t state;

static size_t below(size_t limit)
{
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(state >> 33) % limit;
}

/* Every order of magnitude is as likely, and exact powers of two, where buffers end, are common. */
static size_t any_size(void)
{
    size_t scale = (size_t)LONGEST >> below(18);
    return below(4) ? 1 + below(scale) : scale;
}

static size_t compose(char *text, const char *rank, int fd)
{
    size_t size = 0;
    for (int line = 0; size < TOTAL; line++) {
        size += (size_t)snprintf(text + size, 64, "%.10s.%d.%d ", rank, fd, line);
        for (size_t left = below(8) ? below(100) : any_size(); left; left--) {
            char byte = (char)below(256);
            text[size++] = (char)(byte == '\n' ? 0 : byte);
        }
        text[size++] = '\n';
    }
    return size;
}

int main(int argc, char **argv)
{
    static char texts[2][TOTAL + LONGEST + 128];
    const char *rank = getenv("MPILITE_RANK");
    if (argc != 2 || !rank) {
        fputs("usage: MPILITE_RANK=RANK scribble SEED\n", stderr);
        return 2;
    }
    state = strtoull(argv[1], NULL, 10) * 1000003 + strtoull(rank, NULL, 10);
    size_t sizes[2], done[2] = {0, 0};
    for (int stream = 0; stream < 2; stream++)
        sizes[stream] = compose(texts[stream], rank, stream + 1);
    while (done[0] < sizes[0] || done[1] < sizes[1]) {
        size_t stream = below(2), size = any_size(), left = sizes[stream] - done[stream];
        ssize_t wrote = write((int)stream + 1, texts[stream] + done[stream], size < left ? size : left);
        if (wrote < 0)
            return 1;
        done[stream] += (size_t)wrote;
        /* Now and then for longer than the pause after which a terminal would get half a line. */
        if (!below(8))
            usleep(below(20) ? 200 : 60 * 1000);
    }
    return 0;
}
