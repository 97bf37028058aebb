/* segments WAY: uses gs or fs itself, and exits with 0 if they work. Calls spin(100) as often as that way states. */
#include "spinner.h"
#include <asm/prctl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
SPINNER(spin)
enum { WORDS = 8192 };
#ifdef WRGSBASE
static void set_gs(long *base) { __asm__ volatile("wrgsbase %0" : : "r"(base) : "memory"); }
#else
static void set_gs(long *base) { syscall(SYS_arch_prctl, ARCH_SET_GS, base); }
#endif
#ifdef WRFSBASE
static void set_fs(void *base) { __asm__ volatile("wrfsbase %0" : : "r"(base) : "memory"); }
#else
/* Nothing of libc may run while fs is moved. */
static void set_fs(void *base)
{
    long number = SYS_arch_prctl;
    __asm__ volatile("syscall" : "+a"(number) : "D"(ARCH_SET_FS), "S"(base) : "rcx", "r11", "memory");
}
#endif
/* Only the program's own additions may reach the segment. */
static void check(const long *words, long first)
{
    for (int i = 0; i < WORDS; i++) if (words[i] != (i ? 0 : first)) _exit(1);
}
static void *with_gs(void *unused)
{
    long words[WORDS] = { 0 }, *base;
    set_gs(words);
    for (int i = 0; i < 20000; i++) { spin(100); __asm__ volatile("incq %%gs:0" : : : "memory", "cc"); }
    check(words, 20000);
    if (syscall(SYS_arch_prctl, ARCH_GET_GS, &base) || base != words) _exit(2);
    set_gs(0);
    return unused;
}
static void *without_gs(void *unused) { for (int i = 0; i < 20000; i++) spin(100); return unused; }
/* 20,001. */
static void gs(void)
{
    spin(100);
    with_gs(0);
}
/* 1. */
static void gs_unset(void)
{
    long base = 1;
    if (syscall(SYS_arch_prctl, ARCH_GET_GS, &base) || base) _exit(3);
    spin(100);
}
/* 100,000. One thread is already counting when the first takes the segment. */
static void gs_shared(void)
{
    pthread_t threads[3];
    int status;
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], 0, i ? with_gs : without_gs, 0);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
    pid_t child = fork();
    with_gs(0);
    if (!child) _exit(0);
    if (wait(&status) < 0 || status) _exit(4);
}
/* 20,001. */
static void fs(void)
{
    static long words[2 * WORDS];
    void (*volatile by_pointer)(long) = spin;
    void *usual;
    __asm__ volatile("mov %%fs:0, %0" : "=r"(usual));
    set_fs(words + WORDS);
    for (int i = 0; i < 20000; i++) { by_pointer(100); __asm__ volatile("incq %%fs:0" : : : "memory", "cc"); }
    set_fs(usual);
    check(words, 0);
    check(words + WORDS, 20000);
    spin(100);
}
int main(int argc, char **argv)
{
    WAY(gs); WAY(gs_unset); WAY(gs_shared); WAY(fs);
}
