/* Makes, between spells of work, calls that any stop or signal would cut short. Right: prints "0 cut short". */
#define _GNU_SOURCE
#include "burn.h"
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>
enum { BYTES = 8 << 20, KINDS = 8 };
static unsigned char sent[BYTES], received[BYTES], scratch[BYTES];
static int sockets[2], zeros, events;
static _Atomic int cut_short;
static void *receive(void *kind)
{
    BURN(20);
    struct iovec halves[] = { { received, BYTES / 2 }, { received + BYTES / 2, BYTES / 2 } };
    long bytes = (long)kind % 2 ? recv(sockets[1], received, BYTES, MSG_WAITALL)
                                : recvmsg(sockets[1], &(struct msghdr){ .msg_iov = halves, .msg_iovlen = 2 }, MSG_WAITALL);
    cut_short += bytes != BYTES || memcmp(sent, received, BYTES) != 0;
    return 0;
}
static long transfer(long kind)
{
    struct iovec pieces[] = { { sent, 1000 }, { sent + 1000, 0 }, { sent + 1000, BYTES / 2 }, { sent + 1000 + BYTES / 2, BYTES / 2 - 1000 } };
    switch (kind) {
    case 0: return write(sockets[0], sent, BYTES);
    case 1: return send(sockets[0], sent, BYTES, 0);
    case 2: return writev(sockets[0], pieces, 4);
    case 3: return sendmsg(sockets[0], &(struct msghdr){ .msg_iov = pieces, .msg_iovlen = 4 }, 0);
    case 4: return read(zeros, scratch, BYTES);
    case 5: return readv(zeros, (struct iovec[]){ { scratch, 10 }, { scratch + 10, BYTES - 10 } }, 2);
    default: return getrandom(scratch, BYTES, 0);
    }
}
static void *work_and_call(void *kind)
{
    struct epoll_event event;
    sigset_t none;
    pthread_t receiver = 0;
    sigemptyset(&none);
    if ((long)kind < 4) pthread_create(&receiver, 0, receive, kind);
    BURN(25);
    if ((long)kind < KINDS - 1) cut_short += transfer((long)kind) != BYTES;
    else for (int i = 0; i < 300; i++) {
        for (volatile int j = 0; j < 100000; j++) { }
        cut_short += epoll_wait(events, &event, 1, i % 30 == 0) < 0 || usleep(1) < 0 || poll(0, 0, 0) < 0;
    }
    if (receiver) pthread_join(receiver, 0);
    return 0;
}
int main(void)
{
    for (int i = 0; i < BYTES; i++) sent[i] = (unsigned char)(i % 251);
    zeros = open("/dev/zero", O_RDONLY);
    events = epoll_create1(0);
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets)) return 1;
    for (long round = 0; round < 4L * KINDS && !cut_short; round++) {
        pthread_t thread;
        if (pthread_create(&thread, 0, work_and_call, (void *)(round % KINDS)) || pthread_join(thread, 0)) return 1;
    }
    printf("%d cut short\n", cut_short);
}
