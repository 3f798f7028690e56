#include "common/environment.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/template.h"
#include "common/text.h"

void environment_add(struct environment *environment, enum env_action action, const char *name,
                     const char *value)
{
    struct env_step *step = APPEND(environment->steps, environment->count);
    *step = (struct env_step){action, xstrdup(name), xstrdup(value)};
}

void environment_encode(const struct environment *environment, struct buffer *out)
{
    wire_put_u32(out, (uint32_t)environment->count);
    for (size_t i = 0; i < environment->count; i++) {
        wire_put_u8(out, (uint8_t)environment->steps[i].action);
        wire_put_text(out, environment->steps[i].name);
        wire_put_text(out, environment->steps[i].value);
    }
}

void environment_decode(struct wire_reader *reader, struct environment *environment)
{
    for (uint32_t count = wire_get_u32(reader); count && !reader->failed; count--) {
        uint8_t action = wire_get_u8(reader);
        const char *name = wire_get_text(reader);
        const char *value = wire_get_text(reader);
        if (action < ENV_ACTION_COUNT)
            environment_add(environment, action, name, value);
        else
            reader->failed = true;
    }
}

void environment_release(struct environment *environment)
{
    for (size_t i = 0; i < environment->count; i++) {
        free(environment->steps[i].name);
        free(environment->steps[i].value);
    }
    free(environment->steps);
    *environment = (struct environment){0};
}

static char **find_variable(const struct string_list *variables, const char *name, size_t size)
{
    for (size_t i = 0; i < variables->count; i++)
        if (strncmp(variables->items[i], name, size) == 0 && variables->items[i][size] == '=')
            return &variables->items[i];
    return NULL;
}

const char *variables_get(const struct string_list *variables, const char *name)
{
    char **item = find_variable(variables, name, strlen(name));
    return item ? *item + strlen(name) + 1 : NULL;
}

void variables_set(struct string_list *variables, const char *name, const char *value)
{
    char *assignment = xformat("%s=%s", name, value);
    char **item = find_variable(variables, name, strlen(name));
    if (item) {
        free(*item);
        *item = assignment;
    } else {
        string_list_adopt(variables, assignment);
    }
}

static void unset(struct string_list *variables, const char *name)
{
    for (char **item; (item = find_variable(variables, name, strlen(name))); variables->count--) {
        free(*item);
        /* The list's last NULL moves too. */
        memmove(item, item + 1,
                (size_t)(variables->items + variables->count - item) * sizeof(*item));
    }
}

static void expand(const char *template, const struct string_list *variables, struct buffer *out)
{
    struct template_piece piece;
    while (template_next(&template, &piece)) {
        char **item = piece.is_reference ? find_variable(variables, piece.start, piece.size) : NULL;
        if (item)
            buffer_append_text(out, *item + piece.size + 1);
        else if (!piece.is_reference)
            buffer_append(out, piece.start, piece.size);
    }
}

static bool is_listed(const char *search_path, const char *folder)
{
    AUTO(string_list) folders = {0};
    text_split(search_path, ":", &folders);
    return string_list_contains(&folders, folder);
}

/* Returns false where the step leaves the variable as it is. */
static bool next_value(const struct env_step *step, const struct string_list *variables,
                       struct buffer *value)
{
    if (step->action == ENV_SET) {
        expand(step->value, variables, value);
        return true;
    }
    const char *old = variables_get(variables, step->name);
    if (step->action == ENV_SET_TEXT || step->action == ENV_DEFAULT) {
        buffer_append_text(value, step->value);
        return step->action == ENV_SET_TEXT || !old;
    }
    struct stat status;
    if (stat(step->value, &status) < 0 || !S_ISDIR(status.st_mode))
        return false;
    if (!old || !*old)
        buffer_append_text(value, step->value);
    else if (step->action == ENV_PUT_FIRST)
        buffer_printf(value, "%s:%s", step->value, old);
    else if (!is_listed(old, step->value))
        buffer_printf(value, "%s:%s", old, step->value);
    return value->size > 0;
}

void environment_apply(const struct environment *environment, struct string_list *variables)
{
    for (size_t i = 0; i < environment->count; i++) {
        AUTO(buffer) value = {0};
        if (environment->steps[i].action == ENV_UNSET)
            unset(variables, environment->steps[i].name);
        else if (next_value(&environment->steps[i], variables, &value))
            variables_set(variables, environment->steps[i].name, buffer_text(&value));
    }
}

struct string_list variables_of_process(void)
{
    struct string_list variables = {0};
    for (char **item = environ; *item; item++)
        string_list_add(&variables, *item);
    return variables;
}
