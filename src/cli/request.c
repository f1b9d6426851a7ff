#include "cli/request.h"

char *request_keep(struct request *request, const char *format, ...)
{
    char *text;
    FORMAT_INTO(text, format);
    strings_take(&request->plan.kept, text);
    return text;
}

void segment_free(struct segment *segment)
{
    strings_free(&segment->argv);
    strings_free(&segment->env);
    hostset_free(&segment->hosts);
    strings_free(&segment->names);
}
