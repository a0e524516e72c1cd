#include <yprof/support/text.h>

const char *yprof_buffer_text(yprof_buffer *buffer)
{
    YPROF_PUSH(buffer, '\0');
    buffer->count--;
    return buffer->items;
}

void yprof_append(yprof_buffer *buffer, const char *text)
{
    YPROF_EXTEND(buffer, text, strlen(text));
}

uint32_t yprof_utf8_next(const char **text)
{
    static const uint32_t min[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)(*text)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return YPROF_REPLACEMENT;
    const int more = 1 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x3fU >> more);
    for (int i = 1; i <= more; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return YPROF_REPLACEMENT;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    if (code < min[more] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return YPROF_REPLACEMENT;
    *text += more;
    return code;
}

/* C0 and C1 controls, line separators, and bidirectional overrides and isolates. */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static void append_escaped(yprof_buffer *buffer, uint32_t code)
{
    char escaped[12];
    if (code == '\n' || code == '\t')
        snprintf(escaped, sizeof escaped, "\\%c", code == '\n' ? 'n' : 't');
    else
        snprintf(escaped, sizeof escaped, code < 0x80 ? "\\x%02x" : "\\u%04x", code);
    yprof_append(buffer, escaped);
}

void yprof_append_plain(yprof_buffer *buffer, const char *text, const char *keep)
{
    while (*text) {
        const char *start = text;
        while (*text >= ' ' && *text <= '~')
            text++;
        YPROF_EXTEND(buffer, start, (size_t)(text - start));
        if (!*text)
            break;
        start = text;
        const uint32_t code = yprof_utf8_next(&text);
        if (code == YPROF_REPLACEMENT)
            yprof_append(buffer, YPROF_REPLACEMENT_TEXT);
        else if (is_control(code) && !(code < 0x80 && strchr(keep, (int)code)))
            append_escaped(buffer, code);
        else
            YPROF_EXTEND(buffer, start, (size_t)(text - start));
    }
}
