# shellcheck shell=bash
# Small programs and libraries for the tests of --ship. CC picks the compiler.

# make_library PATH VALUE [FLAG...]: its function `answer` returns VALUE, a C expression.
make_library() {
    mkdir -p "$(dirname "$1")"
    echo "int inner(void); int answer(void) { return $2; }" | "${CC:-cc}" -shared -fPIC -o "$1" -xc - "${@:3}"
}

# make_program PATH [FLAG...]: it prints what `answer` returns. Then it does as its arguments say:
#   files           prints the path of each file that it has mapped
#   system COMMAND  runs that
#   open LIBRARY    prints what the `answer` of that library returns
#   wait            waits for ever, in the function `linger`
make_program() {
    mkdir -p "$(dirname "$1")"
    "${CC:-cc}" -g -o "$1" -xc - "${@:2}" <<'C'
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int answer(void);
void linger(void) { for (;;) pause(); }
int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    char line[4096];
    printf("%d\n", answer());
    fflush(stdout);
    if (!strcmp(mode, "files"))
        for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof line, maps);)
            fputs(strchr(line, '/') ? strchr(line, '/') : "", stdout);
    if (!strcmp(mode, "system"))
        return system(argv[2]) != 0;
    if (!strcmp(mode, "open")) {
        void *library = dlopen(argv[2], RTLD_NOW);
        if (!library)
            return fprintf(stderr, "%s\n", dlerror()), 1;
        printf("%d\n", ((int (*)(void))dlsym(library, "answer"))());
    }
    if (!strcmp(mode, "wait"))
        linger();
    return 0;
}
C
}

# make_app [FLAG...]: ./app, which prints 42 and finds lib/libanswer.so by an absolute path.
make_app() {
    make_library lib/libanswer.so 42
    make_program app -Llib -lanswer -Wl,-rpath,"$PWD/lib" "$@"
}

# After `app files`: all that it had mapped is a shipped or a staged copy.
expect_only_copies() {
    expect_match "$OUT" '/root/.*/libanswer.so$' '/root/.*/libc\.so'
    expect_equal "$(grep / "$OUT" | grep -v 'mpilite.*/root/\|-stage/work/' || true)" ''
}
