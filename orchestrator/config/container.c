#include "load.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/files.h"
#include "common/text.h"
#include "message.h"
#include "paths.h"
#include "values.h"

static bool names_a_file(const char *image)
{
    static const char *const endings[] = {".tar",    ".tgz",     ".tar.gz",
                                          ".tar.xz", ".tar.bz2", ".tar.zst"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(image, endings[i]))
            return true;
    return *image == '/' || *image == '.' || path_after_home(image);
}

/* It starts with no dash, so that an engine cannot take it for an option. */
static bool is_image_name(const char *image)
{
    for (const char *next = image; *next; next++)
        if (!isalnum((unsigned char)*next) && (next == image || !strchr("._-/:@", *next)))
            return false;
    return true;
}

static int add_archive(struct cluster *cluster, const struct setting *image, struct error *error)
{
    for (size_t i = 0; i < cluster->artifact_count; i++)
        if (strcasecmp(cluster->artifacts[i].name, IMAGE_ARTIFACT) == 0)
            return error_at(error, image->line,
                            "the image is sent as the artifact " IMAGE_ARTIFACT
                            "; give your artifact of that name another");
    char *path = path_on_controller(image, cluster->absolute_path, error);
    if (!path)
        return -1;
    *APPEND(cluster->artifacts, cluster->artifact_count) = (struct artifact){
        .name = xstrdup(IMAGE_ARTIFACT), .source = path, .line = image->line, .stays_packed = true};
    cluster->container.image = xstrdup(path_name(path));
    cluster->container.is_archive = true;
    return 0;
}

int load_container(struct cluster *cluster, const struct document *document, struct error *error)
{
    static const char *const engines[] = {"docker", "podman", NULL};
    const struct section *section = &document->sections[SECTION_CONTAINER];
    const struct setting *image = section_find(section, "image");
    int engine = -1;
    if (!section->line)
        return 0;
    if (!image)
        return error_at(
            error, section->line,
            "[container] has no image; add \"image = NAME\", or the path of an archive");
    if (read_choice(section, "engine", engines, &engine, error) < 0 ||
        read_words(section, "args", &cluster->container.args, error) < 0)
        return -1;
    cluster->container.engine = engine < 0 ? NULL : engines[engine];
    if (names_a_file(image->value))
        return add_archive(cluster, image, error);
    if (!is_image_name(image->value))
        return error_at(
            error, image->line,
            "image cannot be %s; write a name such as pytorch:24.05, or the path of an archive",
            QUOTED(image->value));
    cluster->container.image = xstrdup(image->value);
    return 0;
}

void release_container(struct cluster *cluster)
{
    free(cluster->container.image);
    string_list_release(&cluster->container.args);
}
