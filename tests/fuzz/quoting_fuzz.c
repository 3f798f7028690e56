/*
 * A quoted text is one shell word with the same bytes, and a template's word expands to what the
 * agent makes of it. The reader here knows only the shell's harmless forms, and stops at any other.
 */
#include <ctype.h>
#include <string.h>

#include "common/environment.h"
#include "common/template.h"
#include "common/text.h"
#include "fuzz.h"

static const char *read_reference(const char *name, const struct string_list *variables,
                                  struct buffer *value)
{
    size_t size = 0;
    while (isalnum((unsigned char)name[size]) || name[size] == '_')
        size++;
    require(size && !isdigit((unsigned char)*name) && text_starts_with(name + size, "-}\""));
    char *own_name = xstrndup(name, size);
    const char *found = variables_get(variables, own_name);
    buffer_append_text(value, found ? found : "");
    free(own_name);
    return name + size + 3;
}

/* Releases the word. */
static void require_value(struct buffer *word, const struct string_list *variables,
                          const char *expected)
{
    struct buffer value = {0};
    for (const char *next = buffer_text(word); *next;) {
        if (*next == '\'') {
            size_t size = strcspn(++next, "'");
            require(next[size] == '\'');
            buffer_append(&value, next, size);
            next += size + 1;
        } else if (text_starts_with(next, "\\'")) {
            buffer_append_char(&value, '\'');
            next += 2;
        } else if (text_starts_with(next, "\"${")) {
            next = read_reference(next + 3, variables, &value);
        } else {
            require(isgraph((unsigned char)*next) && !strchr("|&;<>()$`\\\"*?[]#~={}!^", *next));
            buffer_append_char(&value, *next++);
        }
    }
    require(strcmp(buffer_text(&value), expected) == 0);
    buffer_release(&value);
    buffer_release(word);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xstrndup((const char *)data, size);
    struct string_list variables = {0};
    struct buffer word = {0};
    variables_set(&variables, "A", "$B 'a'");
    variables_set(&variables, "B", "b");
    shell_quote(&word, text);
    require(word.size > 0);
    require_value(&word, &variables, text);

    struct environment environment = {0};
    struct string_list applied = {0};
    string_list_extend(&applied, &variables);
    environment_add(&environment, ENV_SET, "A", text);
    environment_apply(&environment, &applied);
    template_to_shell(&word, text);
    require_value(&word, &variables, variables_get(&applied, "A"));

    environment_release(&environment);
    string_list_release(&applied);
    string_list_release(&variables);
    free(text);
    return 0;
}
