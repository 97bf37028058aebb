/* Two threads take strict turns, kept by semaphores that the hooks do not see. The argument says what
   they do in a turn. */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { TURNS = 1000 };

_Alignas(64) struct { volatile long first, second; } packed;
_Alignas(64) struct { volatile long first; char gap[56]; volatile long second; } padded;
_Alignas(64) atomic_long shared;
_Alignas(64) volatile long stream[TURNS];
_Alignas(64) volatile long *volatile box[TURNS][8];
_Alignas(64) volatile long *on_heap;
_Alignas(64) static char mode;
static sem_t turn[2];

static void take_turn(long side, int i) {
    switch (mode) {
    case 'f': *(side ? &packed.second : &packed.first) += 1; break;
    case 'p': *(side ? &padded.second : &padded.first) += 1; break;
    case 't': atomic_fetch_add(&shared, 1); break;
    case 'h': on_heap[side + 2] += 1; break;
    case 's': /* Each element is written once, and then read. */
        if (side) (void)stream[i];
        else stream[i] = i;
        break;
    default: /* One side fills a block and the other reads and frees it, so its address comes back. */
        if (side) {
            (void)box[i][0][3];
            free((void *)box[i][0]);
        } else {
            box[i][0] = malloc(2000);
            box[i][0][3] = i;
        }
    }
}

static void *play(void *argument) {
    long side = (long)argument;
    for (int i = 0; i < TURNS; i++) {
        sem_wait(&turn[side]);
        take_turn(side, i);
        sem_post(&turn[!side]);
    }
    return 0;
}

int main(int argc, char **argv) {
    pthread_t other;
    mode = argv[argc - 1][0];
    on_heap = aligned_alloc(64, 64);
    memset((void *)on_heap, 0, 64);
    memset((void *)&packed, 0, sizeof packed);
    sem_init(&turn[0], 0, 1);
    sem_init(&turn[1], 0, 0);
    pthread_create(&other, 0, play, (void *)1);
    play(0);
    pthread_join(other, 0);
    /* Looking at the other side's result, once, does not make the sharing true. */
    return packed.first != packed.second || (mode == 't' && shared != 2L * TURNS);
}
