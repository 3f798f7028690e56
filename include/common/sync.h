#pragma once

/* Frames inside a TASK_SYNC_TREE's input and output. */
enum sync_message {
    SYNC_ASK_MANIFEST,
    SYNC_MANIFEST,
    SYNC_WANTS,   /* u32 entry and u64 offset for each file; its bytes then follow unframed */
    SYNC_CHANGES, /* last */
};
