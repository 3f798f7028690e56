#include "deploy/container.h"

#include <string.h>

#include "base/console.h"
#include "common/untrusted.h"
#include "fleet/container.h"
#include "fleet/gathering.h"
#include "fleet/task.h"
#include "private.h"

enum {
    SHORT_ID_SIZE = 12
};

struct entering {
    struct operation *operation;
    enum lacking_image lacking;
    size_t entered;
};

static bool ask_image(struct node *node, struct buffer *arguments, void *context)
{
    const struct entering *entering = context;
    const struct container *container = &entering->operation->cluster->container;
    AUTO_FREE char *image = container->is_archive ? xformat("%s/artifacts/" IMAGE_ARTIFACT "/%s",
                                                            node->prefix, container->image)
                                                  : xstrdup(container->image);
    image_request_put(arguments,
                      &(struct image_request){container->engine, image,
                                              entering->lacking == LACKING_IMAGE_INSTALL});
    return true;
}

/* In the short form that both engines list. */
static void note_id(struct node *node, const char *id)
{
    AUTO_FREE char *short_id = untrusted_to_line(strchr(id, ':') ? strchr(id, ':') + 1 : id, 255);
    short_id[strnlen(short_id, SHORT_ID_SIZE)] = '\0';
    fact_set(gathered_facts(node), "container/id", short_id);
}

static void take_image(struct node *node, const struct buffer *output, void *context)
{
    struct entering *entering = context;
    const struct container *container = &entering->operation->cluster->container;
    struct wire_reader reader = wire_read(output);
    struct image_reply image = image_reply_get(&reader);
    node_take_changes(node, reader);
    if (image.lacks_host_network && fleet_size(node->fleet) > 1)
        findings_add(
            entering->operation->findings, SEVERITY_WARNING, FINDING_CONTAINER_NETWORK,
            node->host->name,
            "set [container] engine = podman, or use Docker 29.5 or later, or its daemon as root",
            "Docker without root keeps its containers off the host's network in this version, so "
            "ranks on other hosts cannot reach them");
    if (*image.id) {
        AUTO(buffer) arguments = {0};
        AUTO(environment) environment = {0};
        user_environment(entering->operation->cluster, node->host, NULL, &environment);
        container_request_put(&arguments,
                              &(struct container_request){
                                  image.engine, image.is_rootless_docker, image.id,
                                  node->agent_is_kept ? node_agent_name(node) : "", container->args,
                                  environment, cluster_uses_slurm(entering->operation->cluster)});
        node_enter_container(node, &arguments);
        fact_set(gathered_facts(node), "container/engine", image.engine);
        fact_set(gathered_facts(node), "container/image", container->image);
        note_id(node, image.id);
        entering->entered++;
    } else if (entering->lacking == LACKING_IMAGE_FAIL) {
        node_fail(node, FINDING_CONTAINER_FAILED, "deploy first", "%s lacks the image %s",
                  image.engine, container->image);
    } else {
        findings_add(entering->operation->findings, SEVERITY_UNKNOWN, FINDING_CONTAINER_UNCHECKED,
                     node->host->name, "deploy, which brings the image",
                     "%s lacks the image %s, so the host itself was checked instead", image.engine,
                     container->image);
    }
}

void container_enter(struct operation *operation, enum lacking_image lacking)
{
    const struct container *container = &operation->cluster->container;
    if (!container->image)
        return;
    struct entering entering = {operation, lacking, 0};
    console_phase_begin("container");
    fleet_call(operation->fleet, &(struct fleet_call){TASK_IMAGE, "use the container image",
                                                      ask_image, take_image, .context = &entering});
    fleet_await_containers(operation->fleet);
    if (entering.entered && fleet_usable_count(operation->fleet))
        console_phase_end("%s", container->image);
    else
        console_phase_cancel();
}

static void take_removal(struct node *node, const struct buffer *output, void *context)
{
    const struct operation *operation = context;
    struct wire_reader reader = wire_read(output);
    const char *cause = wire_get_text(&reader);
    if (*cause)
        findings_add(operation->findings, SEVERITY_WARNING, FINDING_IMAGE_KEPT, node->host->name,
                     "remove it with the engine's rmi, once nothing uses it",
                     "the image that a deploy added stays: %s", cause);
    node_take_changes(node, reader);
}

void container_remove_image(struct operation *operation)
{
    fleet_call(operation->fleet,
               &(struct fleet_call){TASK_REMOVE_IMAGE, "remove the container image", NULL,
                                    take_removal, .context = operation});
}
