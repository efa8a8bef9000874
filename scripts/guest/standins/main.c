/* su, run-as, zygote and simpleperf_app_runner. */
#include "standins.h"

#include <fcntl.h>
#include <grp.h>
#include <stdarg.h>
#include <sys/wait.h>

int is(const char *text, const char *other) { return text && other && !strcmp(text, other); }

void refuse(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    exit(1);
}

void become(uid_t uid, const char *domain) {
    if (setgroups(0, NULL))
        refuse("the stand-in is not setuid");
    if (!access("/sys/fs/selinux/enforce", F_OK)) {
        int current = open("/proc/self/attr/current", O_WRONLY | O_CLOEXEC);
        if (dprintf(current, "u:r:%s", domain) < 0)
            refuse("cannot enter the domain %s", domain);
    }
    if (setresgid(uid, uid, uid) || setresuid(uid, uid, uid))
        refuse("cannot become user %d", uid);
}

int has_property(const char *name) {
    char path[200];
    snprintf(path, sizeof path, "/properties/%s", name);
    return !access(path, F_OK);
}

const char *app_type(const char *package) {
    if (is(package, "com.example.debug"))
        return "debuggable";
    return is(package, "com.example.release") ? "profileable" : "non_profileable";
}

static _Noreturn void run(uid_t uid, const char *domain, char **words) {
    become(uid, domain);
    execvp(words[0], words);
    refuse("exec failed");
}

/* A root manager's su only asks a daemon to run the line, and waits for the answer. It keeps its
 * caller's user, a signal kills it, and the command then runs on. */
static int ask_daemon(char *line) {
    int status;
    if (!fork()) {
        setsid();
        run(0, "su", (char *[]){"sh", "-c", line, NULL});
    }
    if (setuid(getuid()) || wait(&status) < 0)
        return 1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

/* As on a retail phone, there is no su until one of these properties is set. */
static int su(char **words) {
    if (has_property("standin.aosp_su") && is(words[0], "0"))
        run(0, "su", words + 1);
    if (has_property("standin.line_su") && is(words[0], "-c") && !words[2])
        return ask_daemon(words[1]);
    refuse("su: refused");
}

static int run_as(char **words) {
    if (!is(app_type(words[0]), "debuggable"))
        refuse("run-as: package not debuggable");
    if (chdir("/data/user/0/com.example.debug") || !strncmp(words[1], "/data/local/tmp", 15))
        refuse("run-as: exec failed: Permission denied");
    setenv("PATH", "/system/bin:/bin:/usr/bin", 1);
    run(DEBUGGABLE_UID, "runas_app", words + 1);
}

int main(int argc, char **argv) {
    const char *name = basename(argv[0]);
    if (argc < 3 || (getuid() && getuid() != SHELL_UID))
        refuse("only shell and root may run this, with two arguments or more");
    if (is(name, "zygote") && !getuid())
        run((uid_t)atoi(argv[1]), "untrusted_app", argv + 2);
    if (is(name, "simpleperf_app_runner") && is(argv[2], "--show-app-type"))
        return puts(app_type(argv[1])) < 0;
    if (is(name, "su"))
        return su(argv + 1);
    if (is(name, "run-as"))
        return run_as(argv + 1);
    if (is(name, "setprop"))
        return setprop(argv + 1);
    if (is(name, "simpleperf"))
        return simpleperf(argv + 1);
    refuse("%s: refused", name);
}
