/* Findings about one GPU, which also make its verdict. */
#include "private.h"

static char *label_of(const struct burned_gpu *gpu)
{
    const char *pci = told_text(gpu, "pci");
    const char *serial = told_text(gpu, "serial");
    /* GeForce cards have no serial. */
    const char *identity = *serial ? serial : told_text(gpu, "uuid");
    if (!*pci && !*identity)
        return xformat("GPU %d", gpu->index);
    return xformat("GPU %d (%s%s%s%s)", gpu->index, pci, *pci && *identity ? ", " : "",
                   *serial ? "serial " : "", identity);
}

static char *usual_advice(const struct burned_gpu *gpu, enum gpu_action action)
{
    if (action == ACTION_RESET)
        return xformat("reset it with `sudo nvidia-smi --gpu-reset -i %d`, or reboot; return it if "
                       "this comes back",
                       gpu->index);
    return xstrdup(action == ACTION_COOL
                       ? "cool it: have its fans, heat sink and airflow seen to, or return it"
                       : "return it, and do not train on it meanwhile");
}

static void report(const struct trial *trial, enum severity severity, enum finding_id id,
                   bool is_curable, const char *fix, const char *message)
{
    const struct string_list *hosts = &trial->gpu->hosts;
    for (size_t i = 0; i < hosts->count; i++) {
        struct finding *finding =
            findings_add(trial->findings, severity, id, hosts->items[i], fix, "%s", message);
        finding->is_curable = is_curable;
    }
}

__attribute__((format(printf, 2, 0))) static char *about(const struct burned_gpu *gpu,
                                                         const char *format, va_list args)
{
    AUTO_FREE char *label = label_of(gpu);
    AUTO_FREE char *text = xvformat(format, args);
    return xformat("%s %s", label, text);
}

void accuse(const struct trial *trial, enum finding_id id, enum gpu_action action,
            const char *advice, const char *format, ...)
{
    struct burned_gpu *gpu = trial->gpu;
    va_list args;
    va_start(args, format);
    char *message = about(gpu, format, args);
    va_end(args);
    AUTO_FREE char *usual = usual_advice(gpu, action);
    report(trial, SEVERITY_ERROR, id, action == ACTION_RESET, advice ? advice : usual, message);
    string_list_adopt(&gpu->faults, message);
    gpu->outcome = OUTCOME_FAIL;
    gpu->action = action > gpu->action ? action : gpu->action;
}

void warn_of(const struct trial *trial, enum finding_id id, const char *fix, const char *format,
             ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = about(trial->gpu, format, args);
    va_end(args);
    report(trial, SEVERITY_WARNING, id, false, fix, message);
}

void doubt(const struct trial *trial, enum finding_id id, const char *fix, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = xvformat(format, args);
    va_end(args);
    report(trial, SEVERITY_UNKNOWN, id, false, fix, message);
    if (catalogue[id].effect == EFFECT_UNANSWERED)
        trial->gpu->outcome = outcome_worse(trial->gpu->outcome, OUTCOME_INCONCLUSIVE);
}
