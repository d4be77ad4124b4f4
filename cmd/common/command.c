#include "common/command.h"

#include "base/clock.h"
#include "common/sigbus.h"
#include "source/metrics/discovery.h"

#include <signal.h>
#include <stdarg.h>
#include <sys/resource.h>

static atomic_bool interrupt_seen;
static volatile sig_atomic_t sent_signal;

__attribute__((format(printf, 3, 0))) static void write_line(FILE *stream, const char *prefix, const char *format,
                                                             va_list arguments)
{
    char *raw;
    if (vasprintf(&raw, format, arguments) < 0)
        return;
    scoped_text struct text line = { 0 };
    text_add_escaped(&line, raw, ESCAPE_CONTROL);
    free(raw);
    fprintf(stream, "%s%s%s\n", prefix, *prefix ? ": " : "", text_string(&line));
}

void remark(const char *format, ...)
{
    fflush(stdout);
    va_list arguments;
    va_start(arguments, format);
    write_line(stderr, program_invocation_short_name, format, arguments);
    va_end(arguments);
}

void remark_line(const char *line)
{
    remark("%s", line);
}

void remark_once(struct pool *made, const char *line)
{
    const size_t known = made->entries.count;
    if (pool_add(made, line, strlen(line)) >= known)
        remark("%s", line);
}

void print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(stdout, "", format, arguments);
    va_end(arguments);
}

int print_json(json_t *document)
{
    sk_error error;
    scoped_free char *line = json_finish(document, &error);
    if (!line)
        return trouble("%s", error.message);
    puts(line);
    return EXIT_DONE;
}

sk_targets *find_targets(const struct selection *selection)
{
    const sk_find_options options = { .size = sizeof options,
                                      .name = selection->name,
                                      .pid = selection->pid,
                                      .runtime = selection->runtime,
                                      .sysroot = selection->sysroot };
    sk_error error;
    raise_file_limit();
    sk_targets *targets =
        selection->transcript ? targets_find(&options, selection->transcript, &error) : sk_find(&options, &error);
    if (targets && targets->host->live && budget_set_target(command_budget(), targets->found.items[0]->pid, &error) < 0)
        sk_targets_free(take(targets));
    if (!targets)
        remark("%s", error.message);
    return targets;
}

static void keep_server(sk_targets *targets, const char *choice)
{
    sk_target **server = NULL;
    array_each (target, &targets->found)
        if (is_own_endpoint(*target, choice)) {
            if (server)
                return;
            server = target;
        }
    if (!server)
        return;
    sk_target *kept = take(*server);
    array_each (target, &targets->found)
        target_free(*target);
    targets->found.items[0] = kept;
    targets->found.count = 1;
}

sk_targets *find_one_target(const struct selection *selection)
{
    scoped(sk_targets_free_scoped) sk_targets *targets = find_targets(selection);
    if (targets && targets->found.count > 1 && selection->profile.metrics)
        keep_server(targets, selection->profile.metrics);
    if (!targets || targets->found.count == 1)
        return take(targets);
    scoped_text struct text list = { 0 };
    remark("%zu processes match: %s; choose one with -p PID", targets->found.count,
           targets_describe(targets, 0, &list));
    return NULL;
}

static void on_interrupt(int number, siginfo_t *origin, void *context)
{
    (void)context;
    static uint64_t first_ns;
    /* timeout(1) sends each signal twice, to us and to our group. */
    if (interrupt_seen && now_ns() - first_ns > NS_PER_SECOND / 4) {
        signal(number, SIG_DFL);
        raise(number);
    }
    first_ns = interrupt_seen ? first_ns : now_ns();
    sent_signal = origin->si_code == SI_KERNEL ? 0 : number;
    interrupt_seen = true;
}

void catch_interrupts(void)
{
    const struct sigaction action = { .sa_sigaction = on_interrupt, .sa_flags = SA_SIGINFO };
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    /* Under nohup it stays ignored. */
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
}

bool interrupted(void)
{
    return interrupt_seen;
}

const atomic_bool *interrupt_flag(void)
{
    return &interrupt_seen;
}

int interrupt_to_pass_on(void)
{
    return sent_signal;
}

void raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int command_finish(int status)
{
    static bool told;
    remark_on_degradation();
    if (sigbus_was_caught() && !told) {
        told = true;
        remark("a file was cut short while it was being read, so names or frames may be missing; try again");
    }
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    return trouble("cannot write the output: %s; check where it is going", strerror(errno));
}
