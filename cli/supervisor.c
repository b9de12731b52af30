/* The program stays in our process group, so the terminal and a shell's job control treat it as ever.
 *
 * A signal for the whole group, as from Ctrl-C, reaches it directly and must not be passed on again, yet it
 * looks just like one for us alone. So a third process in the group, the witness, blocks every signal, and
 * says whether it has that one too. Linux signals a group's newest members first, so it has by then. */
#include "cli/supervisor.h"

#include "cli/cli.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WAKE_POLL_MS = 50, SIGNAL_STATUS = 128 };

struct question {
    int signal;    /* to take, if it is pending; or 0 */
    pid_t stopped; /* until the next question, wake the asker if this process goes on; or 0 */
};

struct family {
    pid_t program, witness;
    int socket; /* to the witness */
};

static sigset_t only(int signal_number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal_number);
    return set;
}

/* ---- The witness ---- */

static bool is_stopped(pid_t process)
{
    AUTO_FREE char *path = text_new("/proc/%d/stat", process);
    AUTO_TEXT struct text status = {0};
    const char *end_of_name =
        path && text_add_file(&status, path) ? strrchr(text_string(&status), ')') : NULL;
    return end_of_name && strncasecmp(end_of_name, ") t", 3) == 0;
}

int command_signal_witness(char **arguments)
{
    (void)arguments;
    prctl(PR_SET_NAME, SIGNAL_WITNESS);
    for (struct question question = {0};;) {
        while (question.stopped && !poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, WAKE_POLL_MS))
            if (!is_stopped(question.stopped))
                kill(getppid(), SIGCONT);
        if (recv(STDIN_FILENO, &question, sizeof question, 0) != sizeof question)
            return EXIT_CLEAN;
        sigset_t asked = only(question.signal);
        bool has_it = question.signal && sigtimedwait(&asked, NULL, &(struct timespec){0}) > 0;
        send(STDIN_FILENO, &has_it, sizeof has_it, MSG_NOSIGNAL);
    }
}

static bool ask(const struct family *family, struct question question)
{
    bool answer;
    /* A stopped witness would never answer. */
    siginfo_t stop = {0};
    if (waitid(P_PID, family->witness, &stop, WSTOPPED | WNOHANG) == 0 && stop.si_pid)
        kill(family->witness, SIGCONT);
    return send(family->socket, &question, sizeof question, MSG_NOSIGNAL) == sizeof question &&
           recv(family->socket, &answer, sizeof answer, 0) == sizeof answer && answer;
}

/* A pipe's other end must see it close when the program closes it. */
static void close_all_but(int first, int second, int third)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int each = (int)strtol(entry->d_name, NULL, 10);
        if (*entry->d_name != '.' && each != first && each != second && each != third &&
            each != dirfd(folder))
            close(each);
    }
    closedir(folder);
}

static pid_t fork_dependant(void)
{
    pid_t parent = getpid(), child = fork();
    if (!child && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
        _exit(EXIT_TROUBLE);
    return child;
}

/* It has a name and a command line of its own, so that `pkill gpudbg` does not pass for a group's signal. */
static bool start_witness(struct family *family)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    if (!(family->witness = fork_dependant())) {
        dup2(ends[1], STDIN_FILENO);
        close_all_but(STDIN_FILENO, -1, -1);
        execve("/proc/self/exe", (char *[]){"-", SIGNAL_WITNESS, NULL}, (char *[]){NULL});
        _exit(EXIT_TROUBLE);
    }
    close(ends[1]);
    family->socket = ends[0];
    return family->witness > 0;
}

/* ---- The supervisor ---- */

static void take_default_action(int signal_number)
{
    sigset_t set = only(signal_number), before;
    signal(signal_number, SIG_DFL);
    raise(signal_number);
    sigprocmask(SIG_UNBLOCK, &set, &before);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

int supervisor_die_by(int signal_number)
{
    prctl(PR_SET_DUMPABLE, 0);
    take_default_action(signal_number);
    return SIGNAL_STATUS + signal_number;
}

/* Someone may continue the program alone, as `--on-error pause` suggests. */
static void stop_too(const struct family *family, int signal_number)
{
    /* Stopping discards a SIGCONT that we have yet to take, so the witness must drop its own. */
    ask(family, (struct question){.signal = SIGCONT, .stopped = family->program});
    take_default_action(signal_number);
    ask(family, (struct question){0});
}

static void pass_on(const struct family *family, const siginfo_t *info)
{
    pid_t sender = info->si_code <= SI_USER ? info->si_pid : 0, group = getpgid(family->program);
    if (sender == family->witness)
        return;
    if (ask(family, (struct question){.signal = info->si_signo})) {
        /* A program that has made a group of its own, as `timeout` does, has missed it. */
        if (group == family->program)
            kill(-group, info->si_signo);
    } else if (sender == family->program) {
        kill(getppid(), info->si_signo);
    } else if (info->si_code == SI_QUEUE) {
        sigqueue(family->program, info->si_signo, info->si_value);
    } else {
        kill(family->program, info->si_signo);
    }
}

static int wait_for_program(const struct family *family, const sigset_t *all)
{
    for (;;) {
        siginfo_t info;
        if (sigwaitinfo(all, &info) < 0)
            continue;
        if (info.si_signo != SIGCHLD)
            pass_on(family, &info);
        /* As the first process of a container, we are also given orphans. */
        int status;
        for (pid_t child;
             info.si_signo == SIGCHLD && (child = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
            if (child == family->program && !WIFSTOPPED(status))
                return status;
            if (child == family->program)
                stop_too(family, WSTOPSIG(status));
            else if (child == family->witness && WIFSTOPPED(status))
                kill(child, SIGCONT);
        }
    }
}

int supervise(int (*start)(char **command), char **command, int kept)
{
    sigset_t all, inherited_mask;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &inherited_mask);
    sighandler_t inherited_action = signal(SIGCHLD, SIG_DFL);
    /* The witness comes second, so a signal that it has seen has also reached the program. */
    struct family family = {.program = fork_dependant()};
    if (!family.program) {
        signal(SIGCHLD, inherited_action);
        sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
        _exit(start(command));
    }
    if (family.program < 0 || !start_witness(&family)) {
        complain("cannot start a process: %s", strerror(errno));
        return -1;
    }
    close_all_but(STDERR_FILENO, kept, family.socket);
    int status = wait_for_program(&family, &all);
    close(family.socket);
    waitpid(family.witness, NULL, WUNTRACED);
    return status;
}
