/* Stand-ins for Android's su, run-as, setprop, zygote, simpleperf and simpleperf_app_runner, with the
 * limits of the real ones. One setuid program, which acts on the name that it is called by. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SHELL = 2000, DEBUGGABLE_APP = 10100 };

static int is(const char *a, const char *b) { return a && !strcmp(a, b); }

static int refuse(const char *why) {
    fprintf(stderr, "%s\n", why);
    return 1;
}

static int run(uid_t uid, char **words) {
    if (setresgid(uid, uid, uid) || setresuid(uid, uid, uid))
        return refuse("the stand-in is not setuid");
    execvp(words[0], words);
    return refuse("exec failed");
}

static void put(const char *path, const char *value) {
    FILE *file = fopen(path, "w");
    fprintf(file, "%s\n", value);
    fclose(file);
}

static const char *app_type(const char *package) {
    return is(package, "com.example.debug")     ? "debuggable"
           : is(package, "com.example.release") ? "profileable"
                                                : "non_profileable";
}

static int su(char **words) {
    if (!access("/properties/standin.aosp_su", F_OK) && is(words[0], "0"))
        return run(0, words + 1);
    if (!access("/properties/standin.line_su", F_OK) && is(words[0], "-c") && words[1] && !words[2])
        return run(0, (char *[]){"sh", "-c", words[1], NULL});
    return refuse("su: refused");
}

static int run_as(char **words) {
    if (!is(app_type(words[0]), "debuggable"))
        return refuse("run-as: package not debuggable");
    if (chdir("/data/user/0/com.example.debug") || !words[1] || !strncmp(words[1], "/data/local/tmp", 15))
        return refuse("run-as: exec failed: Permission denied");
    setenv("PATH", "/system/bin:/bin:/usr/bin", 1);
    return run(DEBUGGABLE_APP, words + 1);
}

static int setprop(char **words) {
    char path[200];
    if (!is(words[0], "security.perf_harden") || setresuid(0, 0, 0))
        return refuse("Failed to set property");
    snprintf(path, sizeof path, "/properties/%s", words[0]);
    put(path, words[1]);
    /* init reacts a little later. */
    if (!fork()) {
        close(1), close(2), usleep(300000);
        put("/proc/sys/kernel/perf_event_paranoid", is(words[1], "0") ? "1" : "3");
    }
    return 0;
}

/* Takes only simpleperf's spellings, and has droidperf do the sampling. */
static int simpleperf(char **words) {
    const char *known = " -o --app -p -f -e --call-graph --duration ", *app = NULL;
    for (char **word = words + 1; *word; word += 2) {
        char flag[40];
        snprintf(flag, sizeof flag, " %s ", *word);
        if (!strstr(known, flag) || !word[1])
            return refuse("simpleperf: unknown option");
        app = is(*word, "--app") ? word[1] : app;
    }
    if (!is(words[0], "record") || (getuid() && is(app_type(app), "non_profileable")))
        return refuse("simpleperf: permission denied");
    char *line[40] = {"/data/local/tmp/droidperf", "--supervised"};
    for (int i = 0; words[i] && i < 37; i++)
        line[i + 2] = words[i];
    fputs("simpleperf stand-in\n", stderr);
    return run(0, line);
}

int main(int argc, char **argv) {
    const char *name = basename(argv[0]);
    if (argc < 3 || (getuid() && getuid() != SHELL))
        return refuse("only shell and root may run this");
    if (is(name, "zygote"))
        return run((uid_t)atoi(argv[1]), argv + 2);
    if (is(name, "simpleperf_app_runner"))
        return puts(app_type(argv[1])) < 0;
    return (is(name, "su") ? su : is(name, "run-as") ? run_as : is(name, "setprop") ? setprop : simpleperf)(argv + 1);
}
