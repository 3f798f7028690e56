/* Our lines in authorized_keys: the controller's key, and the one that the peers use. */
#include "deploy/keys.h"

#include <string.h>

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
    bool forwards;
    bool was_asked_for; /* by the cluster file, whatever the login took */
    bool has_changed;   /* on some host, or should have */
};

/* A permanent key would get around a certificate's expiry, or a second factor. */
static bool is_withheld(const struct authorizing *authorizing, const struct node *node)
{
    return node->safeguard && !authorizing->was_asked_for;
}

static bool ask_authorize(struct node *node, struct buffer *arguments, void *context)
{
    const struct authorizing *authorizing = context;
    authorize_request_put(arguments, &(struct authorize_request){
                                         authorizing->operation->cluster->name,
                                         authorizing->description, authorizing->lines,
                                         authorizing->outdated, is_withheld(authorizing, node)});
    return !authorizing->skipped || !authorizing->skipped[node->index];
}

static void note_controller_key(const struct authorizing *authorizing, const struct node *node)
{
    struct operation *operation = authorizing->operation;
    const char *name = node->host->name;
    struct host_record record = state_host(operation->state, name);
    bool is_installed = record.key != KEY_ABSENT && !node->cluster_key_was_refused;
    bool stays_out = is_withheld(authorizing, node) && !is_installed;
    record.key = authorizing->forwards ? KEY_INSTALLED : KEY_NO_FORWARDING;
    if (!authorizing->lines.count || stays_out)
        record.key = KEY_ABSENT;
    state_put_host(operation->state, name, &record);
    if (authorizing->lines.count && stays_out)
        findings_add(
            operation->findings, SEVERITY_NOTE, FINDING_KEY_WITHHELD, name,
            "for logins without it, and for ssh between the hosts, set [ssh] install_keys = yes",
            "the login took %s, so no permanent key is installed", node->safeguard);
}

static void take_authorized(struct node *node, const struct buffer *output, void *context)
{
    struct authorizing *authorizing = context;
    struct operation *operation = authorizing->operation;
    struct wire_reader reader = wire_read(output);
    const char *cause = wire_get_text(&reader);
    /* Nothing that we launch needs a key, so the user's own login can go on serving. */
    if (*cause)
        unfit_unless_forced(operation, node, FINDING_SETUP_FAILED, "make that file writable",
                            "cannot %s: %s", authorizing->doing, cause);
    else if (authorizing->is_for_controller)
        note_controller_key(authorizing, node);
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
    FOR_EACH_USABLE (node, operation->fleet) {
        if (node->cluster_key_was_refused &&
            state_host(operation->state, node->host->name).key != KEY_ABSENT)
            findings_add(operation->findings, SEVERITY_WARNING, FINDING_KEY_REFUSED,
                         node->host->name,
                         "check sshd's AuthorizedKeysFile, that its PubkeyAcceptedAlgorithms has "
                         "ssh-ed25519, and that only the user may write to the "
                         "home and ~/.ssh",
                         "sshd refuses the key in ~/.ssh/authorized_keys, so your own login stays "
                         "necessary, and the peers' key does not work");
    }
}

/* A jump host may be one of the hosts, or share their home, and then takes the controller's key. */
static bool uses_jump_host(struct operation *operation)
{
    FOR_EACH_USABLE (node, operation->fleet) {
        struct host_record record = state_host(operation->state, node->host->name);
        record.is_behind_jump_host = node->is_behind_jump_host;
        state_put_host(operation->state, node->host->name, &record);
    }
    for (size_t i = 0; i < operation->cluster->host_count; i++) {
        const struct host *host = &operation->cluster->hosts[i];
        if ((host->jump && strcmp(host->jump, "none") != 0) ||
            state_host(operation->state, host->name).is_behind_jump_host)
            return true;
    }
    return false;
}

bool keys_allow_forwarding(const struct operation *operation)
{
    for (size_t i = 0; i < operation->cluster->host_count; i++)
        if (state_host(operation->state, operation->cluster->hosts[i].name).key ==
            KEY_NO_FORWARDING)
            return false;
    return true;
}

void keys_authorize_controller(struct operation *operation, const char *public_key)
{
    if (!cluster_has_logins(operation->cluster))
        return;
    enum install_keys setting = operation->cluster->install_keys;
    struct authorizing authorizing = {operation,
                                      "install a key",
                                      .description = "controller's key in authorized_keys",
                                      .is_for_controller = true,
                                      .forwards = uses_jump_host(operation),
                                      .was_asked_for = setting == INSTALL_KEYS_YES};
    const char *key = public_key ? public_key : FUTURE_KEY;
    if (setting != INSTALL_KEYS_NO)
        string_list_addf(&authorizing.lines, "restrict%s %s controller",
                         authorizing.forwards ? ",port-forwarding" : "", key);
    string_list_add(&authorizing.outdated, key);
    authorize(&authorizing);
    /* A line that one host lacked at the login, all that share its home lacked. */
    if (!authorizing.has_changed)
        warn_of_refusals(operation);
}

void keys_authorize_peers(struct operation *operation, const char *public_key, const char *sources)
{
    const struct cluster *cluster = operation->cluster;
    struct authorizing authorizing = {
        operation, "install a key", .description = "peers' key in authorized_keys",
        .was_asked_for = cluster->names_peer_keys || cluster->install_keys == INSTALL_KEYS_YES};
    /* People log in with this one, so it gets a terminal. */
    if (*sources)
        string_list_addf(&authorizing.lines, "from=\"%s\",restrict,pty %s peers", sources,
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
