#include "common/launch.h"

#include "common/command.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

static pid_t child;
static int channel = -1;
static const char *program;

/* The channel closes on exec, so that the parent hears either nothing or why the exec failed. */
static void run_child(int own_end, char **words)
{
    char go;
    oom_adjust_restore();
    if (read(own_end, &go, 1) == 1) {
        execvp(words[0], words);
        const int failure = errno;
        send(own_end, &failure, sizeof failure, MSG_NOSIGNAL);
    }
    _exit(127);
}

int32_t launch_prepare(char **words)
{
    int ends[2];
    program = words[0];
    if (!program) {
        remark("nothing follows '--'; give the command to run");
        return -1;
    }
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGCHLD, SIG_DFL);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 || (child = fork()) < 0) {
        remark("cannot start %s: %s; check the limits on processes and files", program, strerror(errno));
        return -1;
    }
    close(ends[child == 0 ? 0 : 1]);
    if (child == 0)
        run_child(ends[1], words);
    channel = ends[0];
    /* So that we are there to wait for it, even if no one reads us any more. */
    signal(SIGPIPE, SIG_IGN);
    return child;
}

bool launch_release(void)
{
    int failure = 0;
    send(channel, "", 1, MSG_NOSIGNAL);
    if (read(channel, &failure, sizeof failure) != sizeof failure)
        return true;
    remark("cannot run %s: %s; check its name and PATH", program, strerror(failure));
    return false;
}

bool launch_ended(void)
{
    for (;;) {
        siginfo_t ended = { 0 };
        if (child <= 0 || waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) < 0 || !ended.si_pid)
            return false;
        if (ended.si_pid == child)
            return true;
        waitpid(ended.si_pid, NULL, 0);
    }
}

int launch_finish(int own_status)
{
    release_fd(&channel);
    int status;
    do {
        /* One that is stopped acts on it only once it goes on. */
        if (interrupt_to_pass_on() && kill(child, interrupt_to_pass_on()) == 0)
            kill(child, SIGCONT);
        errno = 0;
    } while (waitpid(child, &status, 0) < 0 && errno == EINTR);
    if (errno || own_status != EXIT_DONE)
        return own_status != EXIT_DONE ? own_status : EXIT_TROUBLE;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

int stop_on_interrupt(void *context, double elapsed_seconds, double total_seconds)
{
    (void)context, (void)elapsed_seconds, (void)total_seconds;
    return interrupted() || launch_ended();
}
