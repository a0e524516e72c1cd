/* Code hosts look for mentions, references and links after they have parsed the Markdown, so a
 * backslash does not stop them. Only a code span does. */
#include "inert.h"

#include <ctype.h>
#include <yprof/support/text.h>

/* From this length on, hexadecimal digits may be taken for a commit. */
enum { COMMIT_DIGITS = 7 };

static bool is_letter(char byte)
{
    return isascii(byte) && isalpha(byte);
}

/* Whether the byte at `at` can be part of markup, a web address, an emoji or a reference such as
 * GH-12. */
static bool is_active(const char *word, size_t length, size_t at)
{
    const char byte = word[at];
    const bool is_last = at + 1 == length;
    if (byte == ':')
        return !is_last;
    if (byte == '.')
        return !is_last && !(at > 0 && isdigit((unsigned char)word[at - 1]) &&
                             isdigit((unsigned char)word[at + 1]));
    if (byte == '-')
        return at > 0 && !is_last && isdigit((unsigned char)word[at + 1]) &&
               isalnum((unsigned char)word[at - 1]);
    return isascii(byte) && !isalnum(byte) && !strchr(",;%()+=/'\"?!", byte);
}

static bool is_plain(const char *word, size_t length)
{
    size_t digits = 0;
    for (size_t at = 0; at < length; at++) {
        digits = isxdigit((unsigned char)word[at]) ? digits + 1 : 0;
        if (digits >= COMMIT_DIGITS || is_active(word, length, at))
            return false;
    }
    return true;
}

/* At the start of a line, "-", "+", "1." and "1)" begin a list, and "---" is a rule. */
static bool starts_block(const char *word, size_t length)
{
    const size_t digits = strspn(word, "0123456789");
    if (digits > 0)
        return digits + 1 == length && strchr(".)", word[digits]);
    return strspn(word, "-+=") >= length;
}

static void write_code(FILE *out, const char *text, size_t length, bool in_table)
{
    size_t fence = 1;
    for (size_t at = 0, run = 0; at < length; at++) {
        run = text[at] == '`' ? run + 1 : 0;
        fence = YPROF_MAX(fence, run + 1);
    }
    for (size_t i = 0; i < fence; i++)
        fputc('`', out);
    fputs(fence > 1 ? " " : "", out);
    for (size_t at = 0; at < length; at++) {
        fputs(in_table && text[at] == '|' ? "\\" : "", out);
        fputc(text[at], out);
    }
    fputs(fence > 1 ? " " : "", out);
    for (size_t i = 0; i < fence; i++)
        fputc('`', out);
}

/* A word, or a function's name with its arguments, which have spaces. */
static size_t name_length(const char *text)
{
    const size_t word = strcspn(text, " ");
    size_t depth = 0;
    size_t at = 0;
    for (; text[at] && (text[at] != ' ' || depth > 0); at++) {
        const bool follows_name = at > 0 && (is_letter(text[at - 1]) || depth > 0);
        depth += follows_name && strchr("(<", text[at]);
        depth -= depth > 0 && strchr(")>", text[at]);
    }
    return depth > 0 ? word : at;
}

static bool are_plain(const char *text, size_t length)
{
    for (size_t at = 0; at < length;) {
        const size_t word = YPROF_MIN(strcspn(text + at, " "), length - at);
        if (!is_plain(text + at, word))
            return false;
        at += word + 1;
    }
    return true;
}

void write_sentence(FILE *out, const char *text)
{
    yprof_buffer plain = {0};
    yprof_append_plain(&plain, text, "");
    const char *at = yprof_buffer_text(&plain);
    at += strspn(at, " ");
    for (const char *first = at; *at;) {
        const size_t length = name_length(at);
        size_t code = 0;
        if (at == first && starts_block(at, length)) {
            code = length;
        } else if (!are_plain(at, length)) {
            code = length - (length > 1 && strchr(".,;", at[length - 1]));
        }
        if (code)
            write_code(out, at, code, false);
        const size_t rest = length - code + strspn(at + length, " ");
        fwrite(at + code, 1, rest, out);
        at += code + rest;
    }
    YPROF_RELEASE(&plain);
}

void write_cell(FILE *out, const char *text)
{
    yprof_buffer plain = {0};
    yprof_append_plain(&plain, text, "");
    const char *safe = yprof_buffer_text(&plain);
    if (are_plain(safe, plain.count))
        fputs(safe, out);
    else
        write_code(out, safe, plain.count, true);
    YPROF_RELEASE(&plain);
}
