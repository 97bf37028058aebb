/* Blocks of which some bytes are never read, and some are never used. It calls no string function. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

struct node { long key, unread; struct node *next; char padding[40]; };
struct pair { int left, right; };
struct owner { long count; struct pair *pairs; };

long half_read[512];
static const short constants[4] = { 1, 2, 3, 4 };

APART static struct node *push(struct node *list, long key) {
    struct node *node = malloc(sizeof *node);
    KEEP(node);
    if (key % 10 == 0) return list;
    node->key = key;
    KEEP(node);
    node->unread = key;
    KEEP(node);
    node->next = list;
    return node;
}

APART static long walk(const struct node *node) {
    long sum = 0;
    for (; node; node = node->next) sum += node->key;
    return sum;
}

APART static long peek(const struct node *node) {
    long sum = 0;
    for (; node; node = node->next) sum++;
    return sum;
}

APART static void fill(struct owner *owner) {
    owner->pairs = malloc(owner->count * sizeof(struct pair));
    for (long i = 0; i < owner->count; i++) ((volatile struct pair *)owner->pairs)[i].right = 1;
}

APART static void send(void) {
    volatile char *buffer = malloc(1000);
    for (int i = 0; i < 1000; i++) buffer[i] = 1;
    if (write(open("/dev/null", O_WRONLY), (char *)buffer, 250) != 250) abort();
}

APART static int locals(void) {
    volatile struct pair on_stack = { 1, 2 };
    for (int i = 0; i < 1000; i++) on_stack.right += ((const volatile short *)constants)[2];
    return on_stack.left;
}

int main(void) {
    struct node *list = 0;
    struct owner owner = { 3, 0 };
    long sum = 0;
    for (long key = 0; key < 20000; key++) list = push(list, key);
    for (int round = 0; round < 30; round++) {
        sum += walk(list) + peek(list);
        KEEP(list);
    }
    for (int i = 0; i < 256; i++) sum += ((volatile long *)half_read)[2 * i];
    KEEP(&owner);
    fill(&owner);
    send();
    return sum + locals() == 0;
}
