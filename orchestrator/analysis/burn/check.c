/* Each GPU's verdict: whether it lasted, whether its values are right, and who its peers are. */
#include <math.h>
#include <string.h>

#include "common/units.h"
#include "model/members.h"
#include "private.h"

#define FIX_WHOSE "see whose it is with `nvidia-smi`, and try again when the GPU is idle"

/* The GPUs that have lasted, by a text made of these keys' values. Each has an array of places. */
static json_t *group_by(const struct burn *burn, const char *const keys[3])
{
    json_t *groups = json_object();
    for (size_t i = 0; i < burn->count; i++) {
        const struct burned_gpu *gpu = &burn->gpus[i];
        AUTO_FREE char *name = xformat("%s|%s|%s", told_text(gpu, keys[0]), told_text(gpu, keys[1]),
                                       told_text(gpu, keys[2]));
        if (has_done(gpu, "load"))
            json_array_append_new(member_ensure(groups, name, json_array),
                                  json_integer((json_int_t)i));
    }
    return groups;
}

static struct trial *member_of(const json_t *group, size_t i, struct trial *trials)
{
    return &trials[json_integer_value(json_array_get(group, i))];
}

static int compare_figures(const void *left, const void *right)
{
    double first = *(const double *)left;
    double second = *(const double *)right;
    return (first > second) - (first < second);
}

/* The higher of two middle ones, so that a slow GPU cannot halve the mark. NAN for one alone. */
static double median_of(double *figures, size_t count)
{
    size_t known = 0;
    for (size_t i = 0; i < count; i++)
        if (!isnan(figures[i]))
            figures[known++] = figures[i];
    qsort(figures, known, sizeof(*figures), compare_figures);
    return known > 1 ? figures[known / 2] : NAN;
}

static void share_median(const json_t *group, struct trial *trials, enum burn_speed speed)
{
    size_t count = json_array_size(group);
    AUTO_FREE double *figures = xcalloc(count, sizeof(*figures));
    for (size_t i = 0; i < count; i++) {
        const struct burned_gpu *gpu = member_of(group, i, trials)->gpu;
        figures[i] = *told_text(gpu, "shared") ? NAN : speed_of(gpu, speed);
    }
    double median = median_of(figures, count);
    for (size_t i = 0; i < count && !isnan(median); i++)
        member_of(group, i, trials)->gpu->peers[speed] = median;
}

static void introduce_slot_peers(const json_t *group, struct trial *trials)
{
    share_median(group, trials, SPEED_TO_GPU);
    share_median(group, trials, SPEED_TO_HOST);
    member_of(group, 0, trials)->has_odd_slot = json_array_size(group) == 1;
}

static void introduce_peers(const json_t *group, struct trial *trials)
{
    size_t count = json_array_size(group);
    AUTO_FREE double *figures = xcalloc(count, sizeof(*figures));
    for (enum burn_speed speed = 0; speed < SPEED_COUNT; speed++)
        share_median(group, trials, speed);
    size_t linked = 0;
    for (size_t i = 0; i < count; i++) {
        figures[i] = -member_of(group, i, trials)->gpu->max_celsius;
        linked += told_number(member_of(group, i, trials)->gpu, "before/nvlinks") > 0;
    }
    double celsius = -median_of(figures, count);
    for (size_t i = 0; i < count; i++) {
        struct trial *trial = member_of(group, i, trials);
        trial->peers_celsius = celsius;
        trial->peers_have_nvlink = 2 * linked >= count;
    }
}

/* One that is known to compute wrongly has no vote. Returns whether the others agree. */
static bool vote(const json_t *group, struct trial *trials, const char *type)
{
    AUTO_FREE char *key = xformat("digest/%s", type);
    json_auto_t *camps = json_object();
    size_t voters = 0;
    size_t most = 0;
    for (size_t i = 0; i < json_array_size(group); i++) {
        const struct burned_gpu *gpu = member_of(group, i, trials)->gpu;
        if (gpu->wrong > 0)
            continue;
        json_t *camp = member_ensure(camps, told_text(gpu, key), json_array);
        json_array_append(camp, json_array_get(group, i));
        most = json_array_size(camp) > most ? json_array_size(camp) : most;
        voters++;
    }
    const char *digest;
    json_t *camp;
    json_object_foreach (camps, digest, camp) {
        bool has_majority = 2 * most > voters;
        for (size_t i = 0; i < json_array_size(camp) && 2 * json_array_size(camp) <= voters; i++) {
            struct trial *trial = member_of(camp, i, trials);
            if (has_majority) {
                trial->gpu->wrong++;
                accuse(trial, FINDING_GPU_WRONG, ACTION_RETURN, NULL,
                       "computes wrong values: its %s products differ from those on which %zu "
                       "others of its model agree",
                       type, most);
            } else {
                doubt(trial, FINDING_GPU_NOT_LOADED, "burn in more GPUs of this model with them",
                      "GPU %d may be the one whose %s products are wrong", trial->gpu->index, type);
            }
        }
    }
    return !voters || 2 * most > voters;
}

static bool errs_alike(const struct burned_gpu *one, const struct burned_gpu *other)
{
    static const char *const keys[] = {"wrong", "digest/FP64", "digest/FP32", "digest/FP16",
                                       "digest/BF16"};
    bool is_alike = one->wrong > 0 && one->wrong == other->wrong;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        is_alike &= strcmp(told_text(one, keys[i]), told_text(other, keys[i])) == 0;
    return is_alike;
}

/* Broken hardware does not break bit for bit alike; a compiler, or our own kernel, does. */
static void excuse_common_errors(const json_t *group, struct trial *trials)
{
    const struct trial *first = member_of(group, 0, trials);
    bool is_common = json_array_size(group) > 1;
    for (size_t i = 1; i < json_array_size(group); i++)
        is_common &= errs_alike(first->gpu, member_of(group, i, trials)->gpu);
    if (!is_common)
        return;
    findings_add(first->findings, SEVERITY_ERROR, FINDING_GPU_WRONG, NULL,
                 "that points to the driver or to burn-in itself, and not to the GPUs: try another "
                 "driver, and `dcgmi diag -r 3`",
                 "every %s gave the very same wrong values: %s", told_text(first->gpu, "name"),
                 told_text(first->gpu, "wrong"));
    for (size_t i = 0; i < json_array_size(group); i++) {
        struct trial *trial = member_of(group, i, trials);
        trial->errs_like_all = true;
        doubt(trial, FINDING_GPU_NOT_LOADED, "",
              "its GPUs were not checked, since all of their model err alike");
    }
}

static void compare_results(const json_t *group, struct trial *trials)
{
    static const char *const types[] = {"FP64", "FP32", "FP16", "BF16"};
    const struct trial *first = member_of(group, 0, trials);
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (vote(group, trials, types[i]))
            continue;
        findings_add(first->findings, SEVERITY_ERROR, FINDING_GPU_WRONG, NULL,
                     "do not train on them until a majority has named the faulty one",
                     "the %s GPUs disagree on their %s products, and no result has a majority",
                     told_text(first->gpu, "name"), types[i]);
        return;
    }
}

static bool share_a_host(const struct burned_gpu *one, const struct burned_gpu *other)
{
    return strcmp(one->hosts.items[0], other->hosts.items[0]) == 0;
}

/* Of the GPUs of its host. */
struct neighbours {
    size_t lasted;
    unsigned most_bad_copies;
    size_t with_most;
};

static struct neighbours neighbours_of(const struct burn *burn, const struct burned_gpu *gpu)
{
    struct neighbours found = {0};
    const struct burned_gpu *at = gpu;
    while (at > burn->gpus && share_a_host(at - 1, gpu))
        at--;
    for (; at < burn->gpus + burn->count && share_a_host(at, gpu); at++) {
        found.lasted += has_done(at, "load");
        if (at->bad_peer_copies > found.most_bad_copies)
            found = (struct neighbours){found.lasted, at->bad_peer_copies, 0};
        found.with_most += at->bad_peer_copies == found.most_bad_copies;
    }
    return found;
}

static void check_own_values(const struct trial *trial)
{
    const struct burned_gpu *gpu = trial->gpu;
    if (gpu->wrong > 0 && !trial->errs_like_all)
        accuse(trial, FINDING_GPU_WRONG, ACTION_RETURN, NULL, "gave %.0f wrong value%s: %s",
               gpu->wrong, plural((uint64_t)gpu->wrong), told_text(gpu, "wrong"));
}

/*
 * A bad copy has two ends. The one with the most is at fault, and with a tie both are. But over
 * PCIe a tie is what ACS or the IOMMU makes of healthy GPUs.
 */
static void check_peer_copies(const struct trial *trial, struct neighbours neighbours)
{
    struct burned_gpu *gpu = trial->gpu;
    if (gpu->bad_peer_copies && gpu->bad_peer_copies == neighbours.most_bad_copies) {
        bool may_be_setting = neighbours.with_most > 1 && !(told_number(gpu, "before/nvlinks") > 0);
        gpu->wrong += gpu->wrong_between_peers;
        accuse(trial, FINDING_GPU_WRONG, may_be_setting ? ACTION_INSPECT : ACTION_RETURN,
               may_be_setting
                   ? "see whether `check` finds ACS or the IOMMU on; if not, return the host"
                   : "return the host",
               "gave %.0f wrong value%s: copies between it and other GPUs differ",
               gpu->wrong_between_peers, plural((uint64_t)gpu->wrong_between_peers));
    }
    if (neighbours.lasted > 1 && has_done(gpu, "load") && !has_done(gpu, "peers") &&
        !gpu->is_cut_off)
        doubt(trial, FINDING_GPU_UNTESTED, "", "the copies between GPUs did not all take place");
}

/* ECC, NVLink, or a correct kernel that faults. Other errors of CUDA's are the set-up's. */
static bool is_fault_of_hardware(const struct burned_gpu *gpu, long code)
{
    return code == 214 || code == 220 || code == 226 || code == 700 ||
           (code >= 714 && code <= 719) || (code == 999 && *told_text(gpu, "work"));
}

static bool is_complete(const struct burned_gpu *gpu)
{
    bool has_speeds = true;
    for (enum burn_speed speed = 0; speed < SPEED_COUNT; speed++)
        has_speeds &= speed == SPEED_PEER || speed_of(gpu, speed) > 0;
    return has_speeds && has_done(gpu, "load") && has_done(gpu, "watch");
}

static void check_ending(const struct trial *trial)
{
    const struct burned_gpu *gpu = trial->gpu;
    char *failure;
    long code = strtol(told_text(gpu, "failed"), &failure, 10);
    failure += strspn(failure, " ");
    const char *obstacle = *failure ? failure : told_text(gpu, "obstacle");
    const char *fix = "burn-in needs a whole GPU from sm_75 and a driver from 525; for other "
                      "causes, run `nccl-orchestrate CLUSTER.ini check`";
    if (*told_text(gpu, "lost"))
        accuse(trial, FINDING_GPU_UNRESPONSIVE, ACTION_RESET, NULL, "stopped answering: %s",
               told_text(gpu, "lost"));
    else if (is_fault_of_hardware(gpu, code))
        accuse(trial, FINDING_GPU_ERRORS, ACTION_RESET, NULL, "broke down under load: %s", failure);
    else if (*told_text(gpu, "busy"))
        doubt(trial, FINDING_GPU_BUSY, FIX_WHOSE, "GPU %d was left alone: %s", gpu->index,
              told_text(gpu, "busy"));
    else if (*told_text(gpu, "shared"))
        doubt(trial, FINDING_GPU_BUSY, FIX_WHOSE,
              "GPU %d's speed was not checked: another process came to use it", gpu->index);
    else if (!gpu->is_cut_off && (*failure || !is_complete(gpu)))
        doubt(trial, FINDING_GPU_NOT_LOADED, fix, "GPU %d was not burned in: %s", gpu->index,
              *obstacle ? obstacle : "nccl-burn ended early");
}

/* What NVML does not tell cannot speak against a GPU, and must not pass for good. */
static void check_coverage(const struct trial *trial)
{
    const struct burned_gpu *gpu = trial->gpu;
    AUTO(string_list) unread = {0};
    if (!has_done(gpu, "load") || !has_done(gpu, "watch"))
        return;
    if (isnan(gpu->max_celsius))
        string_list_add(&unread, "temperature");
    if (!gpu->has_throttle_reasons)
        string_list_add(&unread, "throttle reasons");
    if (isnan(told_number(gpu, "after/ecc_uncorrected") -
              told_number(gpu, "before/ecc_uncorrected")))
        string_list_add(&unread, "ECC errors");
    AUTO_FREE char *list = string_list_join(&unread, ", ");
    if (unread.count)
        doubt(trial, FINDING_GPU_UNTESTED, "", "not checked, since the %s does not tell them: %s",
              told_text(gpu, "name"), list);
}

static void check_cut_off(const struct trial *trial)
{
    struct burned_gpu *gpu = trial->gpu;
    gpu->outcome = outcome_worse(gpu->outcome, OUTCOME_INCONCLUSIVE);
    for (size_t i = 1; i < gpu->hosts.count; i++)
        findings_add(trial->findings, SEVERITY_UNKNOWN, FINDING_GPU_NOT_LOADED, gpu->hosts.items[i],
                     "", "the burn-in of the GPU that %s shares did not end", gpu->hosts.items[0]);
}

static void for_each_group(const struct burn *burn, const char *const keys[3], struct trial *trials,
                           void (*apply)(const json_t *, struct trial *))
{
    json_auto_t *groups = group_by(burn, keys);
    const char *name;
    json_t *group;
    json_object_foreach (groups, name, group)
        apply(group, trials);
}

void burn_check(struct burn *burn, struct findings *findings)
{
    AUTO_FREE struct trial *trials = xcalloc(burn->count, sizeof(*trials));
    for (size_t i = 0; i < burn->count; i++) {
        trials[i] = (struct trial){&burn->gpus[i], findings, .peers_celsius = NAN};
        for (size_t speed = 0; speed < SPEED_COUNT; speed++)
            burn->gpus[i].peers[speed] = NAN;
    }
    const char *const same_work[] = {"name", "kernel", ""};
    for_each_group(burn, same_work, trials, excuse_common_errors);
    for (size_t i = 0; i < burn->count; i++)
        check_own_values(&trials[i]);
    for_each_group(burn, same_work, trials, compare_results);
    /* Boards of one name are sold with different power limits. */
    for_each_group(burn, (const char *[]){"name", "kernel", "default_watts"}, trials,
                   introduce_peers);
    for_each_group(burn, (const char *[]){"name", "max_generation", "max_width"}, trials,
                   introduce_slot_peers);
    for (const struct trial *trial = trials; trial < trials + burn->count; trial++) {
        check_peer_copies(trial, neighbours_of(burn, trial->gpu));
        check_new_xids(trial);
        check_ending(trial);
        check_error_counters(trial);
        check_speed_and_heat(trial);
        check_coverage(trial);
        if (trial->gpu->is_cut_off)
            check_cut_off(trial);
    }
}
