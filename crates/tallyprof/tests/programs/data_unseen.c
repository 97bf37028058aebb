/* Buffers that the C library, the kernel and a plain library use. With -DPLAIN, that library. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

void copy_in(char *to, size_t bytes);
void store_in(char *to);

#ifdef PLAIN
int theirs;
void copy_in(char *to, size_t bytes) { memcpy(to, "plain", bytes); }
void store_in(char *to) { *to = (char)++theirs; }
#else
extern int theirs;
char by_read[64], by_fread[64], by_readv[64], by_strcpy[64], by_snprintf[64], by_library[64];
char for_strlen[64] = "seven..", for_printf[64] = "late", for_vprintf[64] = "list", for_position[64] = "second";
char only_its_address[64];
int by_sscanf, sorted[3] = {3, 1, 2};
volatile int untouched;

#define SITE __attribute__((noinline))
#define READ(object) (void)*(volatile char *)(object)

SITE char *filled(int file) {
    char *block = malloc(64);
    if (read(file, block, 64) != 64) exit(3);
    return block;
}

SITE char *duplicate(void) { return strdup(for_strlen); }
SITE char *stored(void) { return malloc(64); }

SITE void say(const char *format, ...) {
    va_list list;
    va_start(list, format);
    vprintf(format, list); /* NOLINT: the analyser loses va_start when it is given several files. */
    va_end(list);
}

static int compare(const void *one, const void *other) { return *(const int *)one - *(const int *)other; }

static void through_the_kernel(void) {
    int file = open("/dev/zero", O_RDONLY);
    struct iovec parts[] = {{by_readv, 64}};
    if (read(file, by_read, 64) != 64 || readv(file, parts, 1) != 64) exit(3);
    /* Alone, these fail and do no more. */
    char *volatile bad = (char *)-4096L;
    if (read(file, bad, 1) != -1 || readv(file, (struct iovec *)bad, 1) != -1) exit(4);
    char *block = filled(file);
    *(volatile char *)block = 1;
    READ(block);
    free(block);
    if (fread(by_fread, 1, 64, fdopen(file, "r")) != 64) exit(3);
}

int main(int argc, char **argv) {
    through_the_kernel();
    strcpy(by_strcpy, argv[argc - 1]);
    snprintf(by_snprintf, 64, "%d", argc);
    sscanf("1 %] 42", "%*d %%%*[]] %d", &by_sscanf);
    qsort(sorted, 3, sizeof(int), compare);
    copy_in(by_library, 5);
    /* Past the registers of both kinds. */
    printf("%*d %.0s%.1f %.1f %.1f %.1f %.1f %.1f %.1f %.1f %.1f %.1Lf %ld %c %d %s\n", 2, 1, "", 1., 2., 3., 4., 5., 6., 7., 8., 9.,
           10.L, 11L, 'c', by_sscanf, for_printf);
    say("%.1f %zu %s\n", .5, strlen(for_strlen), for_vprintf);
    printf("%2$s %1$d\n", theirs, for_position);
    snprintf(0, 0, "%p", (void *)only_its_address);
    char *copy = duplicate(), *block = stored();
    store_in(block);
    *(volatile char *)copy = 1;
    READ(block), READ(by_read), READ(by_fread), READ(by_readv), READ(by_strcpy), READ(by_snprintf), READ(by_library);
    READ(only_its_address);
    untouched = 1;
    free(copy), free(block);
}
#endif
