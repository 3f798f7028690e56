/* Which version of each artifact is here. */
#include "tree.h"

int task_artifact_versions(struct task_call *call, UNUSED struct error *error)
{
    while (wire_more(&call->arguments)) {
        AUTO(tree) tree = {0};
        struct version_request request = version_request_get(&call->arguments);
        tree_open(call->site, request.artifact, &tree);
        tree_read(&tree);
        if (request.reads_files)
            tree_observe(&tree);
        struct digest digest = manifest_digest(request.reads_files ? &tree.present : &tree.written);
        wire_put_text(&call->output, tree.current ? digest_to_text(&digest).hex : "");
    }
    return 0;
}
