/* The host's libibverbs, loaded as NCCL loads it. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

/* Posting and polling need none of these: the header calls the provider directly. */
#define VERBS_FUNCTIONS(apply)                                                                     \
    apply(get_device_list) apply(get_device_name) apply(open_device) apply(query_port)             \
        apply(query_gid) apply(alloc_pd) apply(reg_mr) apply(create_cq) apply(create_qp)           \
            apply(modify_qp) apply(wc_status_str)

#define VERBS_POINTER(name) __typeof__(ibv_##name) *(name);
extern struct verbs {
    VERBS_FUNCTIONS(VERBS_POINTER)
} verbs;

/* Returns NULL, or why it cannot be loaded. */
const char *verbs_load(void);

/* Ends in NULL. It is asked for once, and kept. */
struct ibv_device **verbs_devices(void);
