/* String functions that touch each byte once, and an allocator for SQLite whose blocks all come from one place. */
#include <sqlite3.h>
#include <stdlib.h>

#define OWN __attribute__((visibility("hidden")))

OWN void *memmove(void *to, const void *from, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) {
        size_t at = to < from ? i : bytes - 1 - i;
        ((volatile char *)to)[at] = ((const char *)from)[at];
    }
    return to;
}

OWN void *memcpy(void *to, const void *from, size_t bytes) { return memmove(to, from, bytes); }
OWN void *__memcpy_chk(void *to, const void *from, size_t bytes) { return memmove(to, from, bytes); }

OWN void *memset(void *to, int byte, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) ((volatile char *)to)[i] = (char)byte;
    return to;
}

OWN int strncmp(const char *one, const char *other, size_t bytes) {
    for (; bytes && *one && *one == *other; bytes--) one++, other++;
    return bytes ? (unsigned char)*one - (unsigned char)*other : 0;
}

OWN int strcmp(const char *one, const char *other) { return strncmp(one, other, (size_t)-1); }

OWN int memcmp(const void *one, const void *other, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) {
        int difference = ((const unsigned char *)one)[i] - ((const unsigned char *)other)[i];
        if (difference) return difference;
    }
    return 0;
}

OWN size_t strlen(const char *text) {
    size_t bytes = 0;
    while (((const volatile char *)text)[bytes]) bytes++;
    return bytes;
}

OWN char *strchrnul(const char *text, int wanted) {
    while (*(const volatile char *)text && *text != wanted) text++;
    return (char *)text;
}

OWN size_t strcspn(const char *text, const char *ends) {
    size_t bytes = 0;
    while (text[bytes] && !*strchrnul(ends, text[bytes])) bytes++;
    return bytes;
}

OWN char *strrchr(const char *text, int wanted) {
    const char *last = 0;
    for (; *text; text++) last = *text == wanted ? text : last;
    return (char *)last;
}

/* The real one would read the results by other string functions. */
OWN int printf(const char *format, ...) { return !format; }

__attribute__((noinline)) static void *tracked_malloc(int bytes) {
    long *block = malloc((size_t)bytes + 16);
    *block = bytes;
    return block + 2;
}

static void release(void *block) { free((long *)block - 2); }
static int size(void *block) { return (int)((long *)block)[-2]; }
static int round_up(int bytes) { return (bytes + 7) & ~7; }
static int start(void *data) { return data != 0; }
static void end(void *data) { (void)data; }

static void *resize(void *old, int bytes) {
    void *block = memmove(tracked_malloc(bytes), old, (size_t)(bytes < size(old) ? bytes : size(old)));
    release(old);
    return block;
}

__attribute__((constructor)) static void install(void) {
    sqlite3_mem_methods methods = { tracked_malloc, release, resize, size, round_up, start, end, 0 };
    sqlite3_config(SQLITE_CONFIG_MALLOC, &methods);
}
