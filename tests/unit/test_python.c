/* The imports in Python's source text. */
#include <stdlib.h>

#include "files/head/python_imports.h"
#include "suite.h"

static const struct {
    const char *text, *all, *at_once;
} cases[] = {
    {"import a, b.c as d\n", "a b.c", "a b.c"},
    {"\xef\xbb\xbfimport a\r\nimport b, \\\r\n  c", "a b c", "a b c"},
    {"from a.b import (c as x,  # import no\n  d)\n", "a.b a.b.c a.b.d", "a.b a.b.c a.b.d"},
    {"from . import a\nfrom ..b import *\n", ". .a ..b", ". .a ..b"},
    {"try: import a\nexcept ImportError: import b; import c\n", "a b c", "a b c"},
    {"'''\nimport no\n'''\nx = \"\\\"; import no\"\n# import no\nimportant = 1\n", "", ""},
    {"def f(\n):\n    import a\n\n    x = '''\n'''\n    import b\nimport c\n", "a b c", "c"},
    {"class A:\n  import a\n  async def f(): import b\n  import c\n", "a b c", "a c"},
    {"if TYPE_CHECKING:\n  import a\nelse:\n  import b\nif __name__ == '__main__':\n  import c\n", "a b c",
     "b"},
    {"m = importlib.import_module('a.b')\n__import__(\"c\")\nimport_module(name)\n", "a.b c", "a.b c"},
    {"x = 'unfinished\nimport a\n'''\\", "a", "a"},
};

START_TEST(finds_imports)
{
    for (int at_once = 0; at_once < 2; at_once++) {
        struct strings names = {0};
        python_imports(cases[_i].text, at_once, &names);
        char *found = strings_join(&names, " ");
        ck_assert_str_eq(found, at_once ? cases[_i].at_once : cases[_i].all);
        free(found);
        strings_free(&names);
    }
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("python");
    TCase *tests = tcase_create("all");
    suite_add_tcase(suite, tests);
    tcase_add_loop_test(tests, finds_imports, 0, COUNT(cases));
    return run_suite(suite);
}
