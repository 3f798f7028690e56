/* From a survey to each host's plan, and from a plan to the facts that it will leave. */
#include "plan/plan.h"

#include <string.h>

#include "common/libraries.h"
#include "common/nccl_install.h"
#include "common/text.h"
#include "hardware/interfaces.h"
#include "hardware/rdma.h"
#include "hardware/settings.h"
#include "packages.h"
#include "plan/rdma.h"
#include "ring.h"

/* One host, while its plan is made. */
struct draft {
    const struct cluster *cluster;
    const struct software_survey *software;
    const struct plan *whole;
    const struct surveyed_host *host;
    const struct inventory *inventory;
    struct host_plan *plan;
    struct facts forecast;
};

void contents_release(struct contents *contents)
{
    free(contents->nccl_folder);
    free(contents->nccl_version);
    free(contents->nccl_gpu_code);
    free(contents->nccl_variables);
    string_list_release(&contents->libraries);
    *contents = (struct contents){0};
}

void survey_forget_networks(struct survey *survey)
{
    for (size_t i = 0; i < survey->network_count; i++)
        free(survey->networks[i].addresses);
    free(TAKE(survey->networks));
    survey->network_count = 0;
}

const struct tried_network *survey_best_network(const struct survey *survey)
{
    const struct tried_network *best = survey->networks;
    for (size_t i = 1; i < survey->network_count; i++)
        if (survey->networks[i].failures < best->failures)
            best = &survey->networks[i];
    return best;
}

/* Once one network has worked, only its twins are tried. A part of the cluster tries none. */
static char *interfaces_for_nccl(const struct survey *survey, size_t host, const char *deployed)
{
    const struct tried_network *best = survey_best_network(survey);
    AUTO(string_list) names = {0};
    text_split(deployed ? deployed : "", ",", &names);
    if (!names.count || strcmp(names.items[0], best->addresses[host]->interface) != 0) {
        string_list_release(&names);
        string_list_add(&names, best->addresses[host]->interface);
    }
    for (const struct tried_network *twin = best + 1;
         twin < survey->networks + survey->network_count; twin++)
        if (!twin->failures && !string_list_contains(&names, twin->addresses[host]->interface))
            string_list_add(&names, twin->addresses[host]->interface);
    return string_list_join(&names, ",");
}

static void take_address(const struct survey *survey, size_t host, bool is_part,
                         struct host_plan *plan)
{
    const struct address *address = survey_best_network(survey)->addresses[host];
    plan_set(&plan->interface, address ? address->interface : NULL);
    if (!address)
        return;
    AUTO_FREE char *subnet = address_subnet(address);
    AUTO_FREE char *names =
        interfaces_for_nccl(survey, host, is_part ? plan->nccl_interface : NULL);
    plan_set(&plan->address, address->text);
    plan_set(&plan->subnet, subnet);
    plan_set(&plan->nccl_interface,
             setting_origin(survey->hosts[host].facts, "NCCL_SOCKET_IFNAME") ? NULL : names);
}

bool uses_own_mpi(const struct cluster *cluster, const struct host_plan *plan)
{
    return !cluster->mpi_home && plan->mpi.origin < ORIGIN_CONTROLLER;
}

static void take_found_mpi(const struct cluster *cluster, struct host_plan *plan,
                           const struct inventory *found)
{
    char *const *facts = found->facts;
    bool has_mpi = *facts[FACT_MPIRUN] && *facts[FACT_MPI_VERSION];
    plan_set(&plan->mpi.mpirun, has_mpi ? facts[FACT_MPIRUN] : NULL);
    plan_set(&plan->mpi.version, has_mpi ? facts[FACT_MPI_VERSION] : NULL);
    if (has_mpi)
        plan->mpi.layout = leading_number(facts[FACT_MPI_LAYOUT]);
    const char *home = facts[FACT_MPI_HOME];
    if (uses_own_mpi(cluster, plan))
        plan_set(&plan->mpi.home, *home && !mpi_home_is_system(home) ? home : NULL);
}

/* Where the tree with a package that we send appears, under the prefix. */
static char *link_of(const struct draft *draft, enum package package)
{
    const struct choice *choice = &draft->whole->choices[package];
    return choice->origin == ORIGIN_ARTIFACT
               ? xformat("artifacts/%s", draft->cluster->artifacts[choice->artifact].name)
               : xstrdup(package == PACKAGE_MPI ? MPI_TREE : NCCL_TREE);
}

static void plan_mpi(struct draft *draft)
{
    const struct choice *choice = &draft->whole->choices[PACKAGE_MPI];
    const struct contents *sent = chosen_contents(draft->software, draft->whole, PACKAGE_MPI);
    struct mpi_plan *mpi = &draft->plan->mpi;
    mpi->origin = choice->origin;
    if (!sent) {
        plan_set(&mpi->home, NULL);
        take_found_mpi(draft->cluster, draft->plan, draft->inventory);
        return;
    }
    AUTO_FREE char *link = link_of(draft, PACKAGE_MPI);
    AUTO_FREE char *mpirun = xformat("%s/%s/bin/mpirun", draft->host->prefix, link);
    plan_set(&mpi->home, choice->origin == ORIGIN_ARTIFACT
                             ? draft->cluster->artifacts[choice->artifact].name
                             : HOME_CONTROLLER);
    plan_set(&mpi->mpirun, mpirun);
    plan_set(&mpi->version, choice->version);
    mpi->layout = sent->mpi_layout;
}

void facts_set_gpu_code(struct facts *facts, const char *code)
{
    AUTO(string_list) numbers = {0};
    AUTO(buffer) names = {0};
    text_split(code, " ", &numbers);
    for (size_t i = 0; i < numbers.count; i++)
        if (*numbers.items[i] != '+')
            buffer_printf(&names, "%ssm_%s", names.size ? " " : "", numbers.items[i]);
    if (names.size)
        fact_set(facts, "nccl/architectures", names.data);
}

static void plan_nccl(struct draft *draft)
{
    const struct choice *choice = &draft->whole->choices[PACKAGE_NCCL];
    const struct contents *sent = chosen_contents(draft->software, draft->whole, PACKAGE_NCCL);
    const char *own = draft->inventory->facts[FACT_NCCL_FOLDER];
    struct nccl_plan *nccl = &draft->plan->nccl;
    nccl->origin = draft->host->facts->has_gpu ? choice->origin : ORIGIN_NONE;
    plan_set(&nccl->folder, nccl->origin == ORIGIN_HOSTS && *own ? own : NULL);
    if (nccl->origin >= ORIGIN_CONTROLLER) {
        AUTO_FREE char *link = link_of(draft, PACKAGE_NCCL);
        nccl->folder = xformat("%s/%s", link, sent->nccl_folder ? sent->nccl_folder : "lib");
    }
    if (nccl->origin < ORIGIN_CONTROLLER || !sent->nccl_version) {
        facts_set_gpu_code(&draft->forecast, draft->inventory->facts[FACT_NCCL_GPU_CODE]);
        return;
    }
    AUTO_FREE char *path = xformat("%s/%s/" NCCL_LIBRARY, draft->host->prefix, nccl->folder);
    fact_set(&draft->forecast, "nccl/version", choice->version);
    fact_set(&draft->forecast, "nccl/variables", sent->nccl_variables);
    fact_set(&draft->forecast, "nccl/path", path);
    facts_set_gpu_code(&draft->forecast, sent->nccl_gpu_code);
}

static void forecast_plugin(struct draft *draft)
{
    if (fact_text(draft->host->facts, "env/NCCL_NET_PLUGIN"))
        return;
    for (size_t i = 0; i < draft->software->artifact_count; i++) {
        const char *plugin = draft->software->artifacts[i].plugin;
        if (!plugin)
            continue;
        AUTO_FREE char *path = xformat("%s/artifacts/%s/%s", draft->host->prefix,
                                       draft->cluster->artifacts[i].name, plugin);
        fact_set(&draft->forecast, "nccl/plugin", path);
        return;
    }
}

const char *program_in_artifacts(const struct run *run, const char *prefix)
{
    AUTO_FREE char *folder = xformat("%s/artifacts/", prefix);
    return *run->program != '/'                     ? run->program
           : text_starts_with(run->program, folder) ? run->program + strlen(folder)
                                                    : NULL;
}

static bool may_be_sent(const struct draft *draft, const char *library)
{
    for (size_t i = 0; i < draft->software->artifact_count; i++) {
        const struct contents *artifact = &draft->software->artifacts[i];
        if (artifact->status != BUILD_CURRENT ||
            string_list_contains(&artifact->libraries, library))
            return true;
    }
    enum library_kind kind = library_kind_of(library);
    if (kind == LIBRARY_OPEN_MPI)
        return draft->cluster->mpi_home || draft->plan->mpi.home;
    return kind == LIBRARY_NCCL && draft->plan->nccl.folder;
}

/* `lacking` is "libfoo.so.1, libbar.so.2(BAR_2)". */
static char *still_lacking(const struct draft *draft, const char *lacking)
{
    AUTO(string_list) all = {0};
    AUTO(string_list) left = {0};
    text_split(lacking, ", ", &all);
    for (size_t i = 0; i < all.count; i++) {
        AUTO_FREE char *library = xstrndup(all.items[i], strcspn(all.items[i], "("));
        if (!may_be_sent(draft, library))
            string_list_add(&left, all.items[i]);
    }
    return string_list_join(&left, ", ");
}

static void set_program_fact(struct draft *draft, size_t run, const char *name, const char *value)
{
    AUTO_FREE char *path = xformat("program/%zu/%s", run, name);
    if (value)
        fact_set(&draft->forecast, path, value);
}

static void forecast_program(struct draft *draft, size_t run)
{
    const char *lacking = fact_text(draft->host->facts, "program/%zu/lacks", run);
    if (program_in_artifacts(&draft->cluster->runs[run], draft->host->prefix)) {
        set_program_fact(draft, run, "state", draft->software->programs[run].state);
        set_program_fact(draft, run, "mpi", draft->software->programs[run].mpi);
    } else if (lacking) {
        AUTO_FREE char *left = still_lacking(draft, lacking);
        set_program_fact(draft, run, "lacks", left);
    }
}

/* Where a host's build is due or has failed, the host keeps the one that it has. */
static void plan_benchmark(struct draft *draft)
{
    const struct benchmark_survey *benchmark = &draft->software->benchmark;
    if (!draft->whole->benchmark_objection || benchmark->is_irreplaceable)
        plan_set(&draft->plan->bench_replaces, NULL);
    else if (benchmark->replacement == BUILD_CURRENT)
        plan_set(&draft->plan->bench_replaces, benchmark->own_digest.hex);
}

static void plan_libraries(const struct link_graph *graph, const uint8_t *answers,
                           const struct inventory *host, struct host_plan *plan)
{
    AUTO(findings) unreported = {0};
    AUTO_FREE bool *wanted = xcalloc(graph->file_count + 1, sizeof(*wanted));
    linking_check(graph, answers, host, true, wanted, &unreported);
    AUTO(string_list) names = wanted_names(graph, wanted);
    free(plan->libraries);
    plan->libraries = library_tree_name(&names);
}

static void plan_conda_artifacts(struct draft *draft)
{
    AUTO(string_list) names = {0};
    for (size_t i = 0; i < draft->software->artifact_count; i++)
        if (draft->software->artifacts[i].is_conda)
            string_list_add(&names, draft->cluster->artifacts[i].name);
    AUTO_FREE char *joined = string_list_join(&names, " ");
    plan_set(&draft->plan->conda_artifacts, names.count ? joined : NULL);
}

static void plan_software(struct draft *draft)
{
    plan_conda_artifacts(draft);
    plan_mpi(draft);
    forecast_plugin(draft);
    plan_nccl(draft);
    if (draft->software->benchmark.is_read)
        plan_benchmark(draft);
    for (size_t i = 0; i < draft->cluster->run_count; i++)
        if (draft->cluster->runs[i].program)
            forecast_program(draft, i);
    json_decref(draft->plan->forecast);
    draft->plan->forecast = draft->forecast.details;
}

/* By the planned facts, since the GID index depends on the NCCL that the ranks will get. */
static void plan_adapters(const struct survey *survey, struct plan *plan)
{
    AUTO_FREE struct facts *planned = xcalloc(plan->host_count, sizeof(*planned));
    AUTO_FREE const struct facts **hosts = xcalloc(plan->host_count, sizeof(*hosts));
    AUTO_FREE struct host_plan **plans = xcalloc(plan->host_count, sizeof(*plans));
    size_t count = 0;
    for (size_t i = 0; i < plan->host_count; i++) {
        if (!survey->hosts[i].facts)
            continue;
        planned[count] = facts_as_planned(survey->hosts[i].facts, &plan->hosts[i]);
        hosts[count] = &planned[count];
        plans[count++] = &plan->hosts[i];
    }
    plan_rdma(hosts, plans, count, count < plan->host_count);
    for (size_t i = 0; i < count; i++)
        facts_release(&planned[i]);
}

/* They are checked before the benchmark is read, and a host lost since must not change them. */
static bool are_adapters_due(const struct cluster *cluster, const struct survey *survey)
{
    const struct software_survey *software = survey->software;
    return survey->has_installed ||
           (software && software->artifact_count == cluster->artifact_count &&
            !software->benchmark.is_read);
}

struct plan plan_make(const struct cluster *cluster, const struct survey *survey,
                      const struct plan *earlier)
{
    const struct software_survey *software = survey->software;
    struct plan plan = {xcalloc(cluster->host_count, sizeof(*plan.hosts)),
                        .host_count = cluster->host_count};
    for (enum package package = 0; software && package < PACKAGE_COUNT; package++)
        plan.choices[package] = package_choose(cluster, software, package);
    if (software && software->benchmark.is_read)
        plan.benchmark_objection = benchmark_objection(&software->benchmark.own, software->hosts,
                                                       false, chosen_mpi_major(software, &plan),
                                                       cluster_needs_nccl(cluster, software));
    bool is_part = false;
    for (size_t i = 0; i < plan.host_count; i++)
        is_part |= !survey->hosts[i].facts;
    for (size_t i = 0; i < plan.host_count; i++) {
        const struct surveyed_host *host = &survey->hosts[i];
        plan.hosts[i] = host_plan_copy(&earlier->hosts[i]);
        if (!host->facts)
            continue;
        if (survey->network_count)
            take_address(survey, i, is_part, &plan.hosts[i]);
        if (software)
            plan_software(&(struct draft){cluster, software, &plan, host, &software->hosts.items[i],
                                          .plan = &plan.hosts[i]});
        if (software && survey->libraries && survey->libraries->answers[i])
            plan_libraries(&survey->libraries->graph, survey->libraries->answers[i],
                           &software->hosts.items[i], &plan.hosts[i]);
        if (host->installed.is_known)
            take_found_mpi(cluster, &plan.hosts[i], &host->installed);
    }
    if (are_adapters_due(cluster, survey))
        plan_adapters(survey, &plan);
    return plan;
}

void plan_release(struct plan *plan)
{
    for (size_t i = 0; i < plan->host_count; i++)
        host_plan_release(&plan->hosts[i]);
    free(plan->hosts);
    free(plan->benchmark_objection);
    for (enum package package = 0; package < PACKAGE_COUNT; package++) {
        free(plan->choices[package].version);
        free(plan->choices[package].reason);
    }
    *plan = (struct plan){0};
}

struct facts facts_as_planned(const struct facts *facts, const struct host_plan *plan)
{
    bool has_twins = plan->nccl_interface && strchr(plan->nccl_interface, ',');
    bool routes = plan->ring_settings && strstr(plan->ring_settings, SUBNET_ROUTING);
    AUTO_FREE char *prefix_length = ring_prefix_length(plan->ring_settings);
    const char *const decided[][2] = {
        {"mpi/path", plan->mpi.mpirun},
        {"mpi/version", plan->mpi.version},
        {FACT_CHOSEN_HCAS, plan->hcas},
        {FACT_CHOSEN_GID, plan->gid_index},
        {FACT_CHOSEN_INTERFACES, has_twins ? plan->nccl_interface : NULL},
        {FACT_CHOSEN_ROUTING, routes ? "1" : NULL},
        {FACT_CHOSEN_PREFIX, prefix_length}};
    struct facts planned = facts_overlaid(facts, plan->forecast);
    plan_set(&planned.mpirun, plan->mpi.mpirun);
    plan_set(&planned.mpi_version, plan->mpi.version);
    fact_forget(&planned, "mpi");
    fact_forget(&planned, "chosen");
    for (size_t i = 0; i < COUNT_OF(decided); i++)
        if (decided[i][1])
            fact_set(&planned, decided[i][0], decided[i][1]);
    return planned;
}
