/* Which version of each artifact is here. */
#include "tree.h"

/*
 * Arguments, for each artifact: its name, and u8 whether to look at its files rather than at what
 * the last deploy wrote. Output, for each: its digest, or "" if it is absent.
 */
int task_artifact_versions(struct task_call *call, UNUSED struct error *error)
{
    while (wire_more(&call->arguments)) {
        AUTO(tree) tree = {0};
        tree_open(call->site, wire_get_text(&call->arguments), &tree);
        tree_read(&tree);
        bool looks = wire_get_u8(&call->arguments);
        if (looks)
            tree_observe(&tree);
        struct digest digest = manifest_digest(looks ? &tree.present : &tree.written);
        wire_put_text(&call->output, tree.current ? digest_to_text(&digest).hex : "");
    }
    return 0;
}
