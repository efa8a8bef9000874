/* setprop, and what init.rc does when security.perf_harden is set. A property is a file in /properties. */
#include "standins.h"

static void put(const char *folder, const char *name, const char *value) {
    char path[200];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "w");
    fprintf(file, "%s\n", value);
    fclose(file);
}

/* The limit follows its debug property only while perf is not hardened. */
static void set_limit(const char *name, const char *usual, int is_hardened) {
    char path[200], value[40];
    snprintf(path, sizeof path, "/properties/debug.%s", name);
    FILE *property = is_hardened ? NULL : fopen(path, "r");
    int is_set = property && fscanf(property, "%39s", value) == 1;
    put("/proc/sys/kernel", name, is_set ? value : usual);
}

static void react(int is_hardened) {
    set_limit("perf_cpu_time_max_percent", "25", is_hardened);
    set_limit("perf_event_max_sample_rate", "100000", is_hardened);
    set_limit("perf_event_mlock_kb", "516", is_hardened);
    if (!has_property("sys.init.perf_lsm_hooks"))
        put("/proc/sys/kernel", "perf_event_paranoid", is_hardened ? "3" : "1");
}

int setprop(char **words) {
    int is_harden = is(words[0], "security.perf_harden");
    if (!is_harden && (strncmp(words[0], "debug.", 6) || strchr(words[0], '/')))
        refuse("Failed to set property '%s'", words[0]);
    become(0, "su");
    put("/properties", words[0], words[1]);
    /* init reacts a little later. */
    if (is_harden && !fork()) {
        close(1);
        close(2);
        usleep(300000);
        react(is(words[1], "1"));
    }
    return 0;
}
