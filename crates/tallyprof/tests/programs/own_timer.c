/* Uses functions of which the C library has several versions, and cancels a thread.
   Right: prints "fired", "spawned" and "cleaned"; afterwards takes 0.20 s. */
#include "burn.h"
#include <aio.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
static sem_t has_fired;
static void fire(union sigval unused) { (void)unused; sem_post(&has_fired); }
static void clean(void *text) { puts(text); }
static void *block(void *unused)
{
    pthread_cleanup_push(clean, "cleaned");
    for (;;) pause();
    pthread_cleanup_pop(0);
    return unused;
}
KEEP static void afterwards(void) { BURN(200); }
int main(void)
{
    timer_t timer = (timer_t)-1;
    struct sigevent event = { .sigev_notify = SIGEV_THREAD, .sigev_notify_function = fire };
    char byte, *nothing[] = { "script", 0 };
    struct aiocb request = { .aio_fildes = open("/dev/zero", O_RDONLY), .aio_buf = &byte, .aio_nbytes = 1, .aio_lio_opcode = LIO_READ };
    pid_t child;
    pthread_t thread;
    sem_init(&has_fired, 0, 0);
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) || timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1 }, 0)
        || sem_wait(&has_fired) || timer_delete(timer) || lio_listio(LIO_WAIT, (struct aiocb *[]){ &request }, 1, 0))
        return 1;
    puts("fired");
    /* The oldest version would hand a file without #! to a shell. */
    if (posix_spawn(&child, "./script", 0, 0, nothing, nothing + 1) != ENOEXEC) return 2;
    puts("spawned");
    if (pthread_create(&thread, 0, block, 0) || usleep(50000) || pthread_cancel(thread) || pthread_join(thread, 0)) return 3;
    afterwards();
}
