/* Whose a prefix is. This keeps people with one login from accidents; it is no access control. */
#include <ctype.h>
#include <pwd.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/files.h"
#include "common/owner.h"
#include "common/sha256.h"
#include "common/text.h"
#include "fleet/task.h"
#include "private.h"

/* The name of whoever deployed to a prefix that has no record. */
#define UNKNOWN_OWNER "unknown"

enum {
    MAX_OWNER_NAME = 64,
    MAX_ANSWER = 1 << 20,
};

struct owner {
    char *name; /* what others write as [cluster] owner to share the prefix */
    char *state_id;
    char *account; /* a digest of the controller's user and machine */
    char *file;    /* the cluster file */
};

static void owner_release(struct owner *owner)
{
    free(owner->name);
    free(owner->state_id);
    free(owner->account);
    free(owner->file);
}

/* Leaves `owner` empty if the record is absent or damaged. */
static void owner_parse(const char *record, struct owner *owner)
{
    AUTO_FREE char *copy = xstrdup(record);
    char *rest = copy;
    const char *name = strsep(&rest, "\n");
    const char *state_id = strsep(&rest, "\n");
    const char *account = strsep(&rest, "\n");
    if (rest && *rest == '/')
        *owner = (struct owner){xstrdup(name), xstrdup(state_id), xstrdup(account), xstrdup(rest)};
}

/* USER@MACHINE, in the characters that the cluster file takes. */
static char *default_name(void)
{
    const struct passwd *user = getpwuid(getuid());
    struct utsname system = {0};
    uname(&system);
    AUTO_FREE char *name = xformat("%s@%s", user ? user->pw_name : "someone", system.nodename);
    for (char *next = name; *next; next++)
        if (!isalnum((unsigned char)*next) && (next == name || !strchr(".-@", *next)))
            *next = '_';
    return xformat("%.*s", MAX_OWNER_NAME, name);
}

static struct owner this_controller(const struct operation *operation)
{
    char *name = default_name();
    AUTO(buffer) account = {0};
    struct error ignored;
    buffer_printf(&account, "%s %u ", name, (unsigned)getuid());
    file_read("/etc/machine-id", 256, &account, &ignored);
    struct digest digest = sha256_of(account.data, account.size);
    return (struct owner){name, xstrdup(state_id(operation->state)),
                          xstrdup(digest_to_text(&digest).hex),
                          xstrdup(operation->cluster->absolute_path)};
}

/*
 * A project is the folder of its cluster file. The state folder follows one that moves, and the
 * account one whose state folder is lost. Neither is enough alone: people share both.
 */
static bool is_same_project(const struct owner *recorded, const struct owner *us)
{
    AUTO_FREE char *its_folder = path_parent(recorded->file);
    AUTO_FREE char *our_folder = path_parent(us->file);
    bool has_same_state = strcmp(recorded->state_id, us->state_id) == 0;
    if (strcmp(its_folder, our_folder) == 0)
        return has_same_state || strcmp(recorded->account, us->account) == 0;
    return has_same_state && access(recorded->file, F_OK) < 0;
}

static bool lists_key(const struct operation *operation, const char *lines, const char *key_file)
{
    AUTO_FREE char *private_path = state_path(operation->state, key_file);
    AUTO_FREE char *path = xformat("%s.pub", private_path);
    AUTO(buffer) key = {0};
    struct error ignored;
    return file_read(path, 4096, &key, &ignored) == 0 && key.size > 1 &&
           strstr(lines, text_trim(key.data));
}

/* Without a record, the keys tell who deployed; without keys, only the state folder does. */
static bool have_deployed(const struct operation *operation, const struct owner *us,
                          const struct node *node, const char *key_lines)
{
    struct owner earlier = *us;
    earlier.file = (char *)state_first_file(operation->state);
    if (!is_same_project(&earlier, us))
        return false;
    if (!*key_lines)
        return host_was_deployed(operation->state, node->host->name);
    return lists_key(operation, key_lines, CONTROLLER_KEY_FILE) ||
           lists_key(operation, key_lines, PEER_KEY_FILE);
}

static void refuse(struct node *node, const char *owner_name, const char *whose)
{
    AUTO_FREE char *fix = xformat(
        "for a prefix of your own, give [cluster] another %s; to share or take over this "
        "one, whose artifacts your deploy will then replace, add \"owner = %s\" there",
        strstr(node->prefix_setting, "~/nccl-orchestrate/") ? "name" : "prefix", owner_name);
    node_fail(node, FINDING_PREFIX_OWNED, fix, "the prefix %s %s", node->prefix, whose);
}

struct owner_check {
    struct operation *operation;
    struct owner us;
    char **new_records; /* by node, where one is due; NULL if none is to be written */
};

/* Returns the name under which we hold the prefix, or NULL if we only share it or are refused. */
static const char *decide(const struct owner_check *check, struct node *node,
                          const struct owner *recorded, bool is_deployed, const char *key_lines)
{
    const char *given = check->operation->cluster->owner;
    if (!recorded->name) {
        if (!is_deployed || have_deployed(check->operation, &check->us, node, key_lines) ||
            (given && strcmp(given, UNKNOWN_OWNER) == 0))
            return given ? given : check->us.name;
        refuse(node, UNKNOWN_OWNER,
               "names no owner, and was deployed from another project or state folder");
    } else if (is_same_project(recorded, &check->us)) {
        return given ? given : recorded->name;
    } else if (!given || strcmp(given, recorded->name) != 0) {
        AUTO_FREE char *whose =
            xformat("belongs to %s, who set it up from %s", recorded->name, recorded->file);
        refuse(node, recorded->name, whose);
    }
    return NULL;
}

static bool ask_owner(UNUSED struct node *node, struct buffer *arguments, void *context)
{
    const struct owner_check *check = context;
    wire_put_text(arguments, check->operation->cluster->name);
    return true;
}

static void remember_home(struct state *state, const char *host, const char *home_id)
{
    struct host_record record = state_host(state, host);
    record.home_id = *home_id ? home_id : NULL;
    state_put_host(state, host, &record);
}

static void take_owner(struct node *node, const struct buffer *output, void *context)
{
    const struct owner_check *check = context;
    struct wire_reader reader = wire_read(output);
    struct owner_reply reply = owner_reply_get(&reader);
    AUTO(owner) recorded = {0};
    owner_parse(reply.record, &recorded);
    const char *name = decide(check, node, &recorded, reply.is_deployed, reply.key_lines);
    if (node_is_usable(node))
        remember_home(check->operation->state, node->host->name, reply.home_id);
    /* The state folder may be the owner's too, and must not come to name our file. */
    else if (!fleet_usable_count(node->fleet) && !fleet_connecting_count(node->fleet))
        state_make_read_only(check->operation->state);
    if (!name || !check->new_records)
        return;
    AUTO_FREE char *wanted =
        xformat("%s\n%s\n%s\n%s", name, check->us.state_id, check->us.account, check->us.file);
    if (strcmp(wanted, reply.record) != 0)
        check->new_records[node->index] = TAKE(wanted);
}

static void check_all(struct operation *operation, char **new_records)
{
    struct owner_check check = {operation, this_controller(operation), new_records};
    fleet_call(operation->fleet, &(struct fleet_call){TASK_OWNER, "read the prefix's owner",
                                                      ask_owner, take_owner, .context = &check});
    owner_release(&check.us);
}

void owner_check(struct operation *operation)
{
    check_all(operation, NULL);
}

static bool ask_record(struct node *node, struct buffer *arguments, void *context)
{
    char **new_records = context;
    AUTO_FREE char *record = TAKE(new_records[node->index]);
    if (!record)
        return false;
    placed_file_put(arguments, &(struct placed_file){"", OWNER_FILE, PLACED_FILE, record});
    return true;
}

void owner_record(struct operation *operation)
{
    size_t count = fleet_size(operation->fleet);
    AUTO_FREE char **new_records = xcalloc(count, sizeof(*new_records));
    check_all(operation, new_records);
    fleet_call(operation->fleet, &(struct fleet_call){TASK_PLACE_FILES, "record the prefix's owner",
                                                      ask_record, .context = new_records});
    for (size_t i = 0; i < count; i++)
        free(new_records[i]);
}

struct single_check {
    struct owner_check check;
    struct node *node;
    struct buffer output;
    void (*done)(struct node *, void *);
    void *context;
};

static void on_output(void *context, const char *data, size_t size)
{
    struct single_check *single = context;
    buffer_append_capped(&single->output, data, size, MAX_ANSWER);
}

static void on_ended(void *context, int status, const char *cause)
{
    AUTO_FREE struct single_check *single = context;
    if (status == TASK_DONE)
        take_owner(single->node, &single->output, &single->check);
    else
        task_blame(single->node, "read the prefix's owner", status, cause);
    single->done(single->node, single->context);
    buffer_release(&single->output);
    owner_release(&single->check.us);
}

void owner_check_start(struct operation *operation, struct node *node,
                       void (*done)(struct node *, void *), void *context)
{
    static const struct task_events events = {.output = on_output, .ended = on_ended};
    struct single_check *single = xcalloc(1, sizeof(*single));
    *single = (struct single_check){
        {operation, this_controller(operation), NULL}, node, .done = done, .context = context};
    AUTO(buffer) arguments = {0};
    ask_owner(node, &arguments, &single->check);
    task_start(node, TASK_OWNER, &arguments, &events, single);
}
