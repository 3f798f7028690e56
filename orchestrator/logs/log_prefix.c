/* What launchers, log collectors and web pages put before each line of a program's output. */
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "logs/log_lines.h"

#define DIGITS "0123456789"

enum {
    MAX_DIGITS = 9,
    MAX_LAYERS = 8,
    MAX_TAG = 200,
};

/* Each reader returns what follows its kind of prefix, or NULL if the text has none. */
typedef const char *reader_f(const char *text, struct log_prefix *prefix);

static const char *past_blanks(const char *text)
{
    while (*text == ' ' || *text == '\t')
        text++;
    return text;
}

static const char *past_one_space(const char *text)
{
    return text + (*text == ' ');
}

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static const char *read_number(const char *text, long *number)
{
    size_t size = 0;
    for (*number = 0; size < MAX_DIGITS && is_digit(text[size]); size++)
        *number = *number * 10 + (text[size] - '0');
    return size && !is_digit(text[size]) ? text + size : NULL;
}

/* In a shape, 9 is a digit, 8 a digit or a space, A a letter, and / any separator of a date. */
static const char *match_shape(const char *text, const char *shape)
{
    for (; *shape; shape++, text++) {
        int character = (unsigned char)*text;
        bool fits = *shape == '9'   ? isdigit(character)
                    : *shape == '8' ? isdigit(character) || character == ' '
                    : *shape == 'A' ? isalpha(character)
                    : *shape == '/' ? character == '/' || character == '-'
                                    : character == *shape;
        if (!fits)
            return NULL;
    }
    return text;
}

static const char *past_clock(const char *text)
{
    static const char *const shapes[] = {
        "9999/99/99A99:99:99",      "9999/99/99 99:99:99", "99/99/9999 99:99:99", "99:99:99",
        "AAA AAA 89 99:99:99 9999", "AAA AAA 89 99:99:99", "AAA 89 99:99:99",
    };
    /* What all the shapes share spares most lines from trying each. */
    if (!*text || !text[1] || !text[2] || !(is_digit(*text) ? is_digit(text[1]) : text[3] == ' '))
        return NULL;
    const char *end = NULL;
    for (size_t i = 0; i < COUNT_OF(shapes) && !end; i++)
        end = match_shape(text, shapes[i]);
    if (!end)
        return NULL;
    if ((*end == '.' || *end == ',') && is_digit(end[1]))
        end += 1 + strspn(end + 1, DIGITS);
    if ((*end == '+' || *end == '-') && is_digit(end[1]))
        return end + 1 + strspn(end + 1, DIGITS ":");
    return end + (*end == 'Z') + (line_starts_with(end, " UTC") ? 4 : 0);
}

static const char *read_timestamp(const char *text, struct log_prefix *prefix)
{
    bool has_bracket = *text == '[';
    const char *end = past_clock(text + has_bracket);
    if (!end || (has_bracket && *end++ != ']'))
        return NULL;
    end = past_one_space(end + (*end == ':'));
    /* A container runtime's own log file. */
    if (match_shape(end, "stdAAA F") || match_shape(end, "stdAAA P")) {
        prefix->is_stderr = end[3] == 'e';
        return past_one_space(end + strlen("stdout F"));
    }
    return end;
}

static const char *read_stream_name(const char *text, struct log_prefix *prefix)
{
    static const char *const names[] = {
        "<stdout>:", "<stderr>:", "<stddiag>:", "&lt;stdout&gt;:", "&lt;stderr&gt;:"};
    for (size_t i = 0; (*text == '<' || *text == '&') && i < COUNT_OF(names); i++) {
        if (line_starts_with(text, names[i])) {
            prefix->is_stderr = !strstr(names[i], "out");
            return text + strlen(names[i]);
        }
    }
    return NULL;
}

static void set_host(struct log_prefix *prefix, const char *name, size_t size)
{
    size = size < sizeof(prefix->host) ? size : sizeof(prefix->host) - 1;
    memcpy(prefix->host, name, size);
    prefix->host[size] = '\0';
}

static const char *closing_bracket(const char *text)
{
    for (size_t i = 1; *text == '[' && i < MAX_TAG && text[i]; i++)
        if (text[i] == ']')
            return text + i;
    return NULL;
}

/* [1,0]<stdout>: in Open MPI 4, [job@1,0][host:pid]<stdout>: in 5, [0]<stdout>: in Horovod. */
static const char *read_mpirun(const char *text, struct log_prefix *prefix)
{
    const char *close = closing_bracket(text);
    if (!close)
        return read_stream_name(text, prefix);
    const char *detail_close = closing_bracket(close + 1);
    const char *digits = close;
    while (is_digit(digits[-1]))
        digits--;
    long rank;
    if ((digits[-1] != '[' && digits[-1] != ',') || !read_number(digits, &rank))
        return NULL;
    const char *rest = read_stream_name((detail_close ? detail_close : close) + 1, prefix);
    if (!rest)
        return NULL;
    prefix->rank = prefix->task = (int)rank;
    if (detail_close)
        set_host(prefix, close + 2, strcspn(close + 2, ":]"));
    return rest;
}

/* [rank3]: names a rank. [default3]: and [3]: count within one host. MPICH writes "[3] ". */
static const char *read_torchrun(const char *text, struct log_prefix *prefix)
{
    long rank;
    if (*text != '[')
        return NULL;
    size_t role = 0;
    while (islower((unsigned char)text[1 + role]) || text[1 + role] == '_')
        role++;
    const char *end = read_number(text + 1 + role, &rank);
    if (!end || *end != ']')
        return NULL;
    bool is_mpich = role == 0 && end[1] == ' ' && !line_starts_with(end, "] NCCL");
    if (end[1] != ':' && !is_mpich)
        return NULL;
    if (is_mpich) {
        prefix->rank = prefix->task = (int)rank;
    } else if (role == strlen("rank") && line_starts_with(text, "[rank")) {
        prefix->rank = (int)rank;
        prefix->is_pytorch_rank = true;
    }
    return end + 2;
}

static const char *read_srun(const char *text, struct log_prefix *prefix)
{
    long rank;
    const char *end = read_number(past_blanks(text), &rank);
    if (!end || *end != ':' || (end[1] && end[1] != ' ') || prefix->rank >= 0)
        return NULL;
    prefix->rank = prefix->task = (int)rank;
    return past_one_space(end + 1);
}

static const char *read_kubectl(const char *text, struct log_prefix *prefix)
{
    const char *close =
        *text == '[' && line_starts_with(text, "[pod/") ? closing_bracket(text) : NULL;
    if (!close)
        return NULL;
    text += strlen("[pod/");
    set_host(prefix, text, strcspn(text, "/]"));
    return past_one_space(close + 1);
}

/* "45%|", "45/100 [" or "45it [" */
static bool starts_a_bar(const char *text)
{
    text = past_blanks(text);
    const char *end = text + strspn(text, DIGITS "/");
    return end > text && (line_starts_with(end, "%|") || line_starts_with(end, "% ") ||
                          line_starts_with(end, "it [") || line_starts_with(end, " ["));
}

/* "epoch3", "Step_10", "cuda0" */
static bool is_a_label(const char *name)
{
    static const char *const words[] = {"epoch", "step", "iter",    "rank", "cuda",
                                        "layer", "mlx",  "python",  "fp",   "bf",
                                        "stage", "fold", "collect", "pip",  "eth"};
    size_t size = strcspn(name, DIGITS "_-.:");
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strlen(words[i]) == size && strncasecmp(name, words[i], size) == 0)
            return true;
    return false;
}

bool name_is_of_code(const char *name, size_t size)
{
    static const char *const endings[] = {".py", ".sh",  ".c",  ".cc", ".cpp", ".cu",
                                          ".h",  ".hpp", ".go", ".rs", ".so"};
    const char *dot = memrchr(name, '.', size);
    size_t rest = dot ? (size_t)(name + size - dot) : 0;
    for (size_t i = 0; dot && i < COUNT_OF(endings); i++)
        if (strlen(endings[i]) == rest && memcmp(dot, endings[i], rest) == 0)
            return true;
    return false;
}

/* Most words before a colon are a program's or an error's name; a host's has a digit in it. */
static bool names_a_host(const char *name, size_t size, const char *rest)
{
    if (line_starts_with(rest, "Test ") || is_a_label(name) || starts_a_bar(rest) ||
        strspn(name, DIGITS) == size || name_is_of_code(name, size))
        return false;
    return strcspn(name, DIGITS) < size || *rest == '#' ||
           (strncmp(rest, name, size) == 0 && rest[size] == ':') ||
           (line_starts_with(rest, "  ") && is_digit(*past_blanks(rest)));
}

/* pdsh and clush write "host: ", and docker compose "service  | ". */
static const char *read_host(const char *text, struct log_prefix *prefix)
{
    size_t size = 0;
    while (is_in_name(text[size]))
        size++;
    if (size == 0 || *prefix->host)
        return NULL;
    const char *mark = text[size] == ':' ? text + size : past_blanks(text + size);
    if ((*mark != '|' && text[size] != ':') || (mark[1] && mark[1] != ' ') ||
        !names_a_host(text, size, past_one_space(mark + 1)))
        return NULL;
    /* Slurm's daemon may put its host's name behind its own. */
    size_t daemon = line_starts_with(text, "slurmstepd-") ? strlen("slurmstepd-") : 0;
    set_host(prefix, text + daemon, size - daemon);
    return past_one_space(mark + 1);
}

/* The journal's and syslog's "Jul 22 20:05:19 HOST PROGRAM[7]: ". */
static const char *read_journal(const char *text, struct log_prefix *prefix)
{
    const char *host = isupper((unsigned char)*text) ? match_shape(text, "AAA 89 99:99:99 ") : NULL;
    size_t size = 0;
    while (host && is_in_name(host[size]))
        size++;
    const char *program = size && host[size] == ' ' ? host + size + 1 : "";
    const char *end = program + strcspn(program, " :");
    if (*end != ':' || end == program ||
        (end[-1] != ']' && !line_starts_with(program, "kernel:")) ||
        !isalpha((unsigned char)*program))
        return NULL;
    set_host(prefix, host, size);
    return past_one_space(end + 1);
}

/* Markdown's quotes and bold type, and code that starts on the line of its marks. */
static const char *read_quoting(const char *text, UNUSED struct log_prefix *prefix)
{
    text = past_blanks(text);
    if (*text == '`')
        return text + strspn(text, "`");
    if (line_starts_with(text, "**") && text[2] != '*' && text[2] != ' ')
        return text + strlen("**");
    return *text == '>' ? past_one_space(text + 1) : NULL;
}

/* "256 float": the number before that was a size. */
static bool continues_a_row(const char *text)
{
    size_t size = strspn(text, DIGITS);
    return size && isblank((unsigned char)text[size]) &&
           islower((unsigned char)*past_blanks(text + size));
}

static const char *read_line_number(const char *line, long last_number, struct log_prefix *prefix)
{
    long number;
    const char *end = read_number(past_blanks(line), &number);
    if (!end || number == 0)
        return line;
    const char *next = past_blanks(end);
    bool has_mark = *next == '|' || line_starts_with(end, ":#") || line_starts_with(end, ". #");
    bool is_next = last_number && number == last_number + 1 && !isalpha((unsigned char)*end) &&
                   (*end != '.' || !is_digit(end[1]));
    bool is_plain =
        *next == '#' || (*next == '[' && next > end) || (*end == '\t' && !is_digit(end[1]));
    if (!has_mark && ((!is_next && !is_plain) || (*end != ':' && continues_a_row(next))))
        return line;
    prefix->number = number;
    if (*next == '|' || *end == ':' || *end == '.')
        return *next == '|' ? past_one_space(next + 1) : end + 1;
    return end + (*end == '\t' || *end == ' ');
}

/* NCCL's "host:pid:thread", which starts most lines of a long log, is no prefix. */
static bool starts_with_process(const char *text)
{
    if (!isalpha((unsigned char)*text))
        return false;
    while (is_in_name(*text))
        text++;
    return *text == ':' && is_digit(text[1]);
}

const char *log_prefix_split(const char *line, long last_number, struct log_prefix *prefix)
{
    static reader_f *const readers[] = {read_mpirun,    read_kubectl, read_torchrun, read_journal,
                                        read_timestamp, read_srun,    read_quoting,  read_host};
    prefix->rank = prefix->task = -1;
    prefix->is_pytorch_rank = false;
    prefix->host[0] = '\0';
    prefix->is_stderr = false;
    prefix->number = 0;
    if (*line == '#' || starts_with_process(line))
        return line;
    const char *rest = read_line_number(line, last_number, prefix);
    for (int layer = 0; layer < MAX_LAYERS; layer++) {
        const char *next = NULL;
        for (size_t i = 0; i < COUNT_OF(readers) && !next; i++)
            next = readers[i](rest, prefix);
        /* A block of code in Markdown may be indented. */
        if (!next && layer == 0 && isblank((unsigned char)*rest))
            next = read_mpirun(past_blanks(rest), prefix);
        if (!next)
            break;
        rest = next;
    }
    return rest;
}

size_t log_prefix_mpirun_tag(const char *text, struct log_prefix *prefix)
{
    const char *rest = *text == '[' ? read_mpirun(text, prefix) : NULL;
    return rest ? (size_t)(rest - text) : 0;
}
