#include "keyring.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory_file.h"
#include "common/files.h"
#include "common/name_table.h"

enum {
    PASSPHRASE_ATTEMPTS = 3,
    DECRYPTION_SECONDS = 120
};

struct keyring {
    struct uv_loop_s *loop;
    struct children *children;
    struct terminal *terminal;
    struct name_table files;
};

struct unlocking {
    struct keyring *keyring;
    struct waitlist waiting;
    struct alarm *answered;
    struct prompt *prompt;
    struct capture *decryption;
    int copy_fd;
    int attempts;
};

struct keyring *keyring_create(struct uv_loop_s *loop, struct children *children,
                               struct terminal *terminal)
{
    struct keyring *keyring = xcalloc(1, sizeof(*keyring));
    *keyring = (struct keyring){.loop = loop, .children = children, .terminal = terminal};
    return keyring;
}

static void read_public_file(struct key_file *file)
{
    AUTO_FREE char *path = xformat("%s.pub", file->path);
    AUTO(buffer) text = {0};
    struct error ignored;
    if (file_read(path, PRIVATE_KEY_SIZE_LIMIT, &text, &ignored) == 0)
        public_key_from_text(&file->key.public, buffer_text(&text));
}

static void read_key_file(struct key_file *file)
{
    struct error error;
    struct stat status;
    if (file_read(file->path, PRIVATE_KEY_SIZE_LIMIT, &file->text, &error) < 0) {
        file->problem = xstrdup(error.text);
    } else if (private_key_parse(&file->key, buffer_text(&file->text))) {
        file->state = file->key.is_encrypted ? KEY_LOCKED : KEY_READY;
        /* ssh ignores a key that others can read and libssh2 does not; both must behave alike. */
        file->needs_copy = file->state == KEY_READY && stat(file->path, &status) == 0 &&
                           (status.st_mode & (S_IRWXG | S_IRWXO));
    } else if (public_key_from_text(&file->key.public, buffer_text(&file->text))) {
        file->state = KEY_PUBLIC_ONLY;
    } else {
        file->problem = xformat("%s is not a key in OpenSSH's or PEM format", file->path);
    }
    if (!file->key.public.type)
        read_public_file(file);
}

struct key_file *keyring_load(struct keyring *keyring, const char *path)
{
    struct key_file *file = name_table_get(&keyring->files, path);
    if (!file) {
        file = xcalloc(1, sizeof(*file));
        file->path = xstrdup(path);
        read_key_file(file);
        name_table_put(&keyring->files, path, file);
    }
    return file;
}

static void end_unlocking(struct key_file *file)
{
    struct unlocking *unlocking = file->unlocking;
    if (!unlocking)
        return;
    waitlist_wake(&unlocking->waiting);
    prompt_destroy(unlocking->prompt);
    capture_cancel(unlocking->decryption);
    alarm_destroy(unlocking->answered);
    descriptor_close(&unlocking->copy_fd);
    free(unlocking);
    file->unlocking = NULL;
}

static void give_up(struct key_file *file, const char *reason)
{
    file->state = KEY_GIVEN_UP;
    file->problem = xformat("the key %s needs a passphrase, and %s", file->path, reason);
    secret_free(TAKE(file->passphrase));
    end_unlocking(file);
}

static void ask_passphrase(struct key_file *file)
{
    struct unlocking *unlocking = file->unlocking;
    AUTO_FREE char *question = xformat(
        "%s for %s: ", unlocking->attempts++ ? "Wrong; the passphrase" : "Passphrase", file->path);
    prompt_destroy(unlocking->prompt);
    unlocking->prompt = prompt_create(unlocking->keyring->terminal, question, unlocking->answered);
}

static bool adopt_decrypted_copy(struct key_file *file)
{
    struct buffer text = {0};
    struct private_key key;
    memory_file_read(file->unlocking->copy_fd, 0, &text);
    if (!private_key_parse(&key, buffer_text(&text)) || key.is_encrypted) {
        private_key_release(&key);
        secret_release(&text);
        return false;
    }
    private_key_release(&file->key);
    buffer_release(&file->text);
    file->key = key;
    file->text = text;
    file->needs_copy = true;
    return true;
}

static void on_decrypted(void *context, bool succeeded, UNUSED const char *text)
{
    struct key_file *file = context;
    file->unlocking->decryption = NULL;
    if (succeeded && adopt_decrypted_copy(file)) {
        file->state = KEY_READY;
        end_unlocking(file);
    } else if (file->unlocking->attempts < PASSPHRASE_ATTEMPTS) {
        ask_passphrase(file);
    } else {
        give_up(file, "those given were wrong");
    }
}

/* Decrypting is slow by design, so ssh-keygen does it once, off the loop, on a copy in memory. */
static void start_decryption(struct key_file *file, const char *program)
{
    struct unlocking *unlocking = file->unlocking;
    descriptor_close(&unlocking->copy_fd);
    unlocking->copy_fd = memory_file_create(file->text.data, file->text.size);
    AUTO(string_list) arguments = {0};
    string_list_add(&arguments, program);
    string_list_add(&arguments, "-pN");
    string_list_add(&arguments, "");
    string_list_add(&arguments, "-f");
    string_list_adopt(&arguments, descriptor_path(unlocking->copy_fd));
    /* With no terminal and no display, it reads the passphrase from its input. */
    AUTO(string_list) variables = {0};
    string_list_add(&variables, "DISPLAY");
    string_list_add(&variables, "SSH_ASKPASS_REQUIRE=never");
    struct capture_options options = {
        .arguments = &arguments,
        .variables = &variables,
        .input = file->passphrase,
        .timeout_seconds = DECRYPTION_SECONDS,
        .finished = on_decrypted,
        .context = file,
    };
    struct keyring *keyring = unlocking->keyring;
    unlocking->decryption = capture_start(keyring->loop, keyring->children, &options);
}

static void on_answered(void *context)
{
    struct key_file *file = context;
    secret_free(TAKE(file->passphrase));
    file->passphrase = xstrdup(prompt_answer(file->unlocking->prompt));
    AUTO_FREE char *program = program_find_on_path("ssh-keygen", "");
    if (!*file->passphrase) {
        give_up(file, "none was given");
    } else if (program) {
        start_decryption(file, program);
    } else {
        /* libssh2 then decrypts it for each login. */
        file->state = KEY_READY;
        end_unlocking(file);
    }
}

bool keyring_unlock(struct keyring *keyring, struct key_file *file, struct waiter *waiter)
{
    if (file->state == KEY_LOCKED && !file->unlocking && !terminal_is_available())
        give_up(file, "there is no terminal to ask on");
    if (file->state != KEY_LOCKED)
        return true;
    if (!file->unlocking) {
        file->unlocking = xcalloc(1, sizeof(*file->unlocking));
        file->unlocking->keyring = keyring;
        file->unlocking->answered = alarm_create(keyring->loop, on_answered, file);
        file->unlocking->copy_fd = -1;
        ask_passphrase(file);
    }
    waiter_join(waiter, &file->unlocking->waiting);
    return false;
}

static void destroy_file(void *value)
{
    struct key_file *file = value;
    end_unlocking(file);
    secret_free(TAKE(file->passphrase));
    private_key_release(&file->key);
    secret_release(&file->text);
    free(file->problem);
    free(file->path);
    free(file);
}

void keyring_destroy(struct keyring *keyring)
{
    if (!keyring)
        return;
    name_table_release(&keyring->files, destroy_file);
    free(keyring);
}
