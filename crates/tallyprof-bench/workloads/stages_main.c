/* A pipeline of stages that strain different parts of a processor, so that a busy neighbour slows
   them unequally. `stages ROUNDS EXTRA` gives `encode`, about a fifth of the time, EXTRA percent
   more work. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define STAGE __attribute__((noinline))

enum { WORDS = 4096, LINKS = 1 << 16, SIDE = 48 };

static uint32_t words[WORDS], links[LINKS], counts[256];
static double grid[SIDE][SIDE];
static uint64_t state = 1;

static inline uint32_t next_random(void) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return state >> 33;
}

STAGE void generate(int passes) {
    while (passes--)
        for (int i = 0; i < WORDS; i++) words[i] = next_random();
}

STAGE uint32_t encode(int length) {
    uint32_t code = 0;
    for (int i = 0; i < length; i++) {
        uint32_t word = words[i % WORDS];
        code = (code << 5 | code >> 27) ^ (word * 2654435761u) ^ counts[word & 255];
    }
    return code;
}

STAGE void sort(int length) {
    for (int gap = length / 2; gap > 0; gap = gap * 5 / 11)
        for (int i = gap; i < length; i++) {
            uint32_t word = words[i];
            int j = i;
            for (; j >= gap && words[j - gap] > word; j -= gap) words[j] = words[j - gap];
            words[j] = word;
        }
}

STAGE uint32_t chase(uint32_t at, int steps) {
    while (steps--) at = links[at % LINKS];
    return at;
}

STAGE void tally(int passes) {
    while (passes--)
        for (int i = 0; i < WORDS; i++) counts[words[i] >> passes % 16 & 255]++;
}

STAGE double relax(int passes) {
    grid[0][SIDE / 2] = 1;
    while (passes--)
        for (int y = 1; y < SIDE - 1; y++)
            for (int x = 1; x < SIDE - 1; x++)
                grid[y][x] = (grid[y - 1][x] + grid[y + 1][x] + grid[y][x - 1] + grid[y][x + 1] + 1) / 4;
    return grid[1][1];
}

STAGE uint32_t divide(int length) {
    uint32_t rest = 1;
    for (int i = 0; i < length; i++) rest = (words[i % WORDS] + rest) % (rest | 1021);
    return rest;
}

STAGE uint32_t format(int length) {
    char text[32];
    uint32_t written = 0;
    for (int i = 0; i < length; i++) written += snprintf(text, sizeof text, "%u:%x", words[i], i);
    return written;
}

int main(int count, char **arguments) {
    if (count != 3) return fputs("usage: stages ROUNDS EXTRA\n", stderr), 2;
    int rounds = atoi(arguments[1]), extra = atoi(arguments[2]);
    for (int i = 0; i < LINKS; i++) links[i] = (i * 40501u + 12345) % LINKS;
    uint32_t sum = 0;
    while (rounds--) {
        generate(10);
        tally(16);
        sum += encode(1200 * (100 + extra));
        sort(1500);
        sum += chase(rounds, 20000) + relax(6) + divide(12000) + format(600);
    }
    printf("%u\n", sum);
    return 0;
}
