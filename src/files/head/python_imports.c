#include "files/head/python_imports.h"

#include <string.h>

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_."

/* `at` is at a string's first quote. Returns what follows the string. */
static const char *skip_string(const char *at)
{
    size_t quotes = at[1] == *at && at[2] == *at ? 3 : 1;
    const char *start = at, stops[] = {*at, '\\', quotes == 1 ? '\n' : '\0', '\0'};
    for (at += quotes; *(at += strcspn(at, stops)) && *at != '\n'; at += *at == '\\' && at[1] ? 2 : 1)
        if (strncmp(at, start, quotes) == 0)
            return at + quotes;
    return at;
}

static bool ends_with(const struct buffer *code, const char *end)
{
    return code->size >= strlen(end) && memcmp(code->data + code->size - strlen(end), end, strlen(end)) == 0;
}

/*
 * Puts one logical line into `code`, without comments and strings, and returns where the next begins. A name
 * that is given to import_module or __import__ becomes an import statement.
 */
static const char *read_line(const char *at, struct buffer *code)
{
    code->size = 0;
    for (int depth = 0; *at && (*at != '\n' || depth > 0);) {
        size_t size = GREATER(strcspn(at, "\"'#\\\n()[]{}"), 1);
        if (*at == '"' || *at == '\'') {
            size_t name = strspn(at + 1, NAME_CHARACTERS);
            if (at[1 + name] == *at && (ends_with(code, "import_module(") || ends_with(code, "__import__(")))
                put_format(code, ";import %.*s;", (int)name, at + 1);
            at = skip_string(at);
        } else if (*at == '#') {
            at += strcspn(at, "\n");
        } else if (*at == '\\') {
            at += 1 + (at[1] == '\r');
            at += *at == '\n';
            put_u8(code, ' ');
        } else {
            depth += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL);
            put_raw(code, at, size);
            at += size;
        }
    }
    return at + (*at == '\n');
}

static void read_statement(const char *statement, struct strings *names)
{
    struct strings words = {0};
    strings_split(&words, statement, " \t\r\n,()");
    bool from = words.count > 2 && text_equal(words.items[0], "from") && text_equal(words.items[2], "import");
    const char *package = from ? words.items[1] : "";
    bool imports = from || (words.count && text_equal(words.items[0], "import"));
    for (uint32_t i = 1; imports && i < words.count; i++) {
        const char *word = words.items[i];
        if (text_equal(word, "as"))
            i++;
        else if (i == 1 && !strchr(word, '/'))
            strings_add(names, word);
        else if (!text_equal(word, "import") && !strpbrk(word, "/*") && !strchr(package, '/'))
            strings_add_format(names, "%s%s%s", package, package[strspn(package, ".")] ? "." : "", word);
    }
    strings_free(&words);
}

static bool begins_deferred_block(const char *code)
{
    return text_starts(code, "def ") || text_starts(code, "async def ") || text_starts(code, "if __name__") ||
           (text_starts(code, "if ") && strstr(code, "TYPE_CHECKING") && !strstr(code, "not "));
}

void python_imports(const char *text, bool at_once, struct strings *names)
{
    struct buffer line = {0};
    size_t deferred_from = SIZE_MAX; /* the indentation of the line that began such a block */
    for (const char *at = text + (text_starts(text, "\xef\xbb\xbf") ? 3 : 0); *at;) {
        at = read_line(at, &line);
        const char *code = buffer_text(&line);
        size_t indentation = strspn(code, " \t\r");
        if (!code[indentation] || indentation > deferred_from)
            continue;
        deferred_from = at_once && begins_deferred_block(code + indentation) ? indentation : SIZE_MAX;
        if (deferred_from != SIZE_MAX || !strstr(code, "import"))
            continue;
        struct strings statements = {0};
        strings_split(&statements, code, ";:");
        for (uint32_t i = 0; i < statements.count; i++)
            read_statement(statements.items[i], names);
        strings_free(&statements);
    }
    buffer_free(&line);
}
