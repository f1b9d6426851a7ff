#include "base/json.h"

void json_key(struct buffer *out, const char *key)
{
    bool first = !out->size || out->data[out->size - 1] == '\n';
    put_format(out, "%c\"%s\":", first ? '{' : ',', key);
}

void json_text(struct buffer *out, const char *key, const char *text)
{
    json_key(out, key);
    if (text)
        put_json_string(out, text);
    else
        put_text(out, "null");
}

void json_number(struct buffer *out, const char *key, long long number)
{
    json_key(out, key);
    put_format(out, "%lld", number);
}

void json_bool(struct buffer *out, const char *key, bool value)
{
    json_key(out, key);
    put_text(out, value ? "true" : "false");
}

void json_texts(struct buffer *out, const char *key, const struct strings *texts)
{
    json_key(out, key);
    put_u8(out, '[');
    for (uint32_t i = 0; i < texts->count; i++) {
        put_text(out, i ? "," : "");
        put_json_string(out, texts->items[i]);
    }
    put_u8(out, ']');
}

void json_numbers(struct buffer *out, const char *key, const uint32_t *numbers, size_t count)
{
    json_key(out, key);
    put_u8(out, '[');
    for (size_t i = 0; i < count; i++)
        put_format(out, "%s%u", i ? "," : "", numbers[i]);
    put_u8(out, ']');
}

void json_end(struct buffer *out)
{
    put_text(out, "}\n");
}
