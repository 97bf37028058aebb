/* Sends itself 70,000 SIGPROFs, which glibc would take for 700 s of samples.
   Right: it survives them, as it does alone, and they add no time. */
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>
void hot(long self)
{
    for (int i = 0; i < 70000; i++) {
        long r = SYS_kill;
        __asm__ volatile("syscall" : "+a"(r) : "D"(self), "S"((long)SIGPROF) : "rcx", "r11", "memory");
    }
}
int main(void) { hot(getpid()); }
