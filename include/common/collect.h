/*
 * TASK_COLLECT's frames. The host lists a batch of entries and asks what the controller has of its
 * files. Then it sends of each what follows a start that is equal, or else all of it.
 */
#pragma once

#include "common/message.h"

enum {
    COLLECT_BATCH = 512,
    COLLECT_BLOCK = 128 << 10,
    COLLECT_MAX_FRAME = COLLECT_BLOCK,
};

struct collect_request {
    const char *path;
    const char *name_start; /* unless "", only the folder's entries that start so, without it */
};
MESSAGE(collect_request, path, name_start);

enum collect_frame {
    COLLECT_ABSENT,
    COLLECT_FOLDER, /* these three hold a collect_entry */
    COLLECT_LINK,
    COLLECT_FILE,
    COLLECT_ASK,   /* answered by one frame, with a collect_have for each file of the batch */
    COLLECT_BEGIN, /* u64 the offset; its id is the file's place in the batch */
    COLLECT_DATA,
    COLLECT_END,     /* the digest of that data */
    COLLECT_FAILED,  /* these two hold a text for people. This one also ends a file */
    COLLECT_WARNING, /* of something that is left out or unfinished */
};

struct collect_entry {
    const char *path;
    uint64_t size;
    uint32_t mode;
    uint64_t modified;
    const char *target; /* of a link */
};
MESSAGE(collect_entry, path, size, mode, modified, target);

struct collect_have {
    uint64_t size;
    struct digest digest;
    uint64_t named_size; /* of the copy that it would replace: 0 if none, UINT64_MAX if unread */
    struct digest named_digest;
};
MESSAGE(collect_have, size, digest, named_size, named_digest);
