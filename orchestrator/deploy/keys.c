/* Our lines in authorized_keys: the controller's key, and the one that the peers use. */
#include "fleet/task.h"
#include "private.h"

#define FUTURE_KEY "ssh-ed25519 not-made-yet"

struct authorizing {
    struct operation *operation;
    const char *doing;
    const char *description;
    struct string_list lines;
    struct string_list outdated;
    const bool *skipped; /* by node, or NULL */
    bool is_for_controller;
    bool has_changed; /* on some host, or should have */
};

static bool ask_authorize(struct node *node, struct buffer *arguments, void *context)
{
    const struct authorizing *authorizing = context;
    wire_put_u8(arguments, authorizing->operation->dry_run);
    wire_put_text(arguments, authorizing->operation->cluster->name);
    wire_put_text(arguments, authorizing->description);
    wire_put_list(arguments, &authorizing->lines);
    wire_put_list(arguments, &authorizing->outdated);
    return !authorizing->skipped || !authorizing->skipped[node->index];
}

static void take_authorized(struct node *node, const struct buffer *output, void *context)
{
    struct authorizing *authorizing = context;
    struct operation *operation = authorizing->operation;
    struct wire_reader reader = wire_read(output);
    const char *cause = wire_get_text(&reader);
    /* Nothing that we launch needs a key, so the user's own login can go on serving. */
    if (*cause)
        unfit_unless_forced(operation, node, "setup-failed", "make that file writable",
                            "cannot %s: %s", authorizing->doing, cause);
    else if (authorizing->is_for_controller)
        state_set(operation->state, node->host->name, KNOWN_HAS_KEY, "yes");
    authorizing->has_changed |= *cause || wire_more(&reader);
    node_take_changes(node, reader);
}

static void authorize(struct authorizing *authorizing)
{
    fleet_call(authorizing->operation->fleet,
               &(struct fleet_call){TASK_AUTHORIZE, authorizing->doing, ask_authorize,
                                    take_authorized, .context = authorizing});
    string_list_release(&authorizing->lines);
    string_list_release(&authorizing->outdated);
}

static void warn_of_refusals(const struct operation *operation)
{
    for (size_t i = 0; i < fleet_size(operation->fleet); i++) {
        const struct node *node = fleet_node(operation->fleet, i);
        if (node_is_usable(node) && node->cluster_key_was_refused)
            findings_add(operation->findings, SEVERITY_WARNING, "key-refused", node->host->name,
                         "check sshd's AuthorizedKeysFile, that its PubkeyAcceptedAlgorithms has "
                         "ssh-ed25519, and that only the user may write to the "
                         "home and ~/.ssh",
                         "sshd refuses the key in ~/.ssh/authorized_keys, so your own login stays "
                         "necessary, and the peers' key does not work");
    }
}

void keys_authorize_controller(struct operation *operation, const char *public_key)
{
    if (operation->cluster->uses_srun)
        return;
    struct authorizing authorizing = {operation, "install a key",
                                      .description = "controller's key in authorized_keys",
                                      .is_for_controller = true};
    string_list_addf(&authorizing.lines, "%s controller", public_key ? public_key : FUTURE_KEY);
    authorize(&authorizing);
    /* A line that one host lacked at the login, all that share its home lacked. */
    if (!authorizing.has_changed)
        warn_of_refusals(operation);
}

void keys_authorize_peers(struct operation *operation, const char *public_key, const char *sources)
{
    struct authorizing authorizing = {operation, "install a key",
                                      .description = "peers' key in authorized_keys"};
    if (*sources)
        string_list_addf(&authorizing.lines, "from=\"%s\" %s peers", sources,
                         public_key ? public_key : FUTURE_KEY);
    string_list_add(&authorizing.outdated, " peers ");
    authorize(&authorizing);
}

void keys_remove(struct operation *operation, const bool *skipped)
{
    struct authorizing authorizing = {operation, "remove the keys",
                                      .description = "keys in authorized_keys", .skipped = skipped};
    string_list_add(&authorizing.outdated, "");
    authorize(&authorizing);
}
