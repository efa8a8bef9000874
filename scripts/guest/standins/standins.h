/* Stand-ins for the programs of Android's that a profiler must go through, with the limits of the real
 * ones. They are one setuid program, which acts on the name that it is called by. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SHELL_UID = 2000, DEBUGGABLE_UID = 10100, PROFILEABLE_UID = 10101 };

/* Null is equal to nothing. */
int is(const char *text, const char *other);
_Noreturn void refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Takes on a user and, under SELinux, a domain. */
void become(uid_t uid, const char *domain);
int has_property(const char *name);
/* com.example.debug is debuggable, com.example.release is profileable, and no other app is either. */
const char *app_type(const char *package);

/* Each takes the words after the program's name, and returns its exit status. */
int setprop(char **words);
int simpleperf(char **words);
