#include "jump.h"

#include <stdlib.h>
#include <string.h>

#include "common/text.h"

static bool parse_address(struct jump_hop *hop, const char *text)
{
    const char *rest;
    if (*text == '[' && strchr(text, ']')) {
        hop->address = xstrndup(text + 1, strcspn(text + 1, "]"));
        rest = strchr(text, ']') + 1;
    } else {
        bool is_ipv6 = strchr(text, ':') != strrchr(text, ':');
        rest = text + (is_ipv6 ? strlen(text) : strcspn(text, ":"));
        hop->address = xstrndup(text, (size_t)(rest - text));
    }
    uint64_t port = 0;
    if (*rest && (*rest != ':' || !text_to_number(rest + 1, UINT16_MAX, &port) || port == 0))
        return false;
    hop->port = (int)port;
    return *hop->address && *hop->address != '-';
}

bool jump_hop_parse(struct jump_hop *hop, const char *jump)
{
    *hop = (struct jump_hop){0};
    const char *comma = strrchr(jump, ',');
    if (comma) {
        hop->earlier = xstrndup(jump, (size_t)(comma - jump));
        jump = comma + 1;
    }
    jump += strspn(jump, " ");
    if (text_starts_with(jump, "ssh://"))
        jump += strlen("ssh://");
    const char *at = strrchr(jump, '@');
    if (at)
        hop->user = xstrndup(jump, (size_t)(at - jump));
    return at != jump && parse_address(hop, at ? at + 1 : jump);
}

void jump_hop_release(struct jump_hop *hop)
{
    free(hop->address);
    free(hop->user);
    free(hop->earlier);
    *hop = (struct jump_hop){0};
}
