/* What every action needs: its field, its value, and the words for refusing it. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/options.h"

void *use_field(const struct use *use)
{
    return (char *)use->request + use->option->field;
}

char *use_copy(const struct use *use)
{
    return request_keep(use->request, "%s", use->value);
}

char *use_needs(const struct use *use, const char *wanted)
{
    return text_format("%s needs %s, not '%s'", use->name, wanted, use->value);
}

char *use_refuse(const struct use *use, const char *advice)
{
    return text_format("%s%s%s is not supported: %s", use->name, use->value ? " " : "",
                       use->value ? use->value : "", advice);
}

int use_choice(const char *choices, const char *word)
{
    size_t size = strlen(word);
    for (int index = 0; *choices; index++) {
        size_t length = strcspn(choices, "|");
        if (length == size && strncasecmp(choices, word, size) == 0)
            return index;
        choices += length + (choices[length] == '|');
    }
    return -1;
}

char *use_answer(const struct use *use, struct buffer *text)
{
    use->request->plan.command = COMMAND_NONE;
    char *error = NULL;
    if (!file_write(STDOUT_FILENO, text->data, text->size))
        error = text_format("cannot write to stdout: %s", strerror(errno));
    buffer_free(text);
    return error;
}
