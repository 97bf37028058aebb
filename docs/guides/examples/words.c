/* Counts the distinct words of a made-up text. Its hash table is far too small. */
#include <stdio.h>
#include <string.h>

#ifndef BUCKETS
#define BUCKETS 64
#endif
enum { WORDS = 1000000, VOCABULARY = 20000, LETTERS = 8 };
/* So small a program would otherwise be inlined into main. */
#define APART __attribute__((noinline))

struct entry {
    char word[LETTERS];
    long count;
    struct entry *next;
};
static struct entry entries[VOCABULARY], *table[BUCKETS];
static int distinct;

APART void spell(char *word, unsigned number) {
    for (int i = 0; i < LETTERS; i++, number /= 26) word[i] = (char)('a' + number % 26);
}

APART unsigned hash(const char *word) {
    unsigned sum = 0;
    for (int i = 0; i < LETTERS; i++) sum = sum * 31 + (unsigned char)word[i];
    return sum % BUCKETS;
}

APART int equal(const char *one, const char *other) { return memcmp(one, other, LETTERS) == 0; }

APART struct entry *find(struct entry *entry, const char *word) {
    while (entry && !equal(entry->word, word))
        entry = entry->next;
    return entry;
}

APART void count(const char *word) {
    struct entry **bucket = &table[hash(word)], *entry = find(*bucket, word);
    if (!entry) {
        entry = &entries[distinct++];
        memcpy(entry->word, word, LETTERS);
        entry->next = *bucket;
        *bucket = entry;
    }
    entry->count++;
}

int main(void) {
    char word[LETTERS];
    for (unsigned i = 0; i < WORDS; i++) {
        spell(word, i % VOCABULARY);
        count(word);
    }
    printf("%d distinct words\n", distinct);
    return 0;
}
