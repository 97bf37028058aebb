// Every build does the same work, except that -DEXTRA=N gives `pack` N percent more, and -DDEEPER=N `stir`.
// -DINLINE inlines `stir` into `knead`, -DRENAME renames `pack`, and -DLAMBDA puts a trivial lambda before the two others.
#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif
#ifdef INLINE
#define STIR static inline __attribute__((always_inline))
#else
#define STIR APART
#endif
#ifdef RENAME
#define pack compress
#endif
#ifndef EXTRA
#define EXTRA 0
#endif
#ifndef DEEPER
#define DEEPER 0
#endif
#ifndef SIZE
#define SIZE 100
#endif

using Word = unsigned long;

STIR Word stir(Word word) {
    for (int round = 0; round < 200 * (100 + DEEPER); round++) word = (word ^ word >> 11) * 21 + 3;
    return word;
}

APART Word knead(Word word) {
    for (int batch = 0; batch < SIZE; batch++) {
        word = stir(word);
        for (int round = 0; round < 10000; round++) word = (word ^ word >> 13) * 23 + 5;
    }
    return word;
}

APART Word pack(Word word) {
    for (int round = 0; round < SIZE * 100 * 100; round++) word = (word ^ word >> 17) * 25 + 7;
    for (int round = 0; round < SIZE * 100 * EXTRA; round++) word = (word ^ word >> 19) * 27 + 9;
    return word;
}

int main(int count, char ** /*arguments*/) {
    Word word = pack(knead(count));
#ifdef LAMBDA
    word = [](Word word) APART { return word + 2; }(word);
#endif
    word = [](Word word) APART {
        for (int round = 0; round < SIZE * 15000; round++) word = (word ^ word >> 23) * 29 + 11;
        return word;
    }(word);
    word = [](Word word) APART {
        for (int round = 0; round < SIZE * 5000; round++) word = (word ^ word >> 29) * 31 + 13;
        return word;
    }(word);
    return word == 0 ? 1 : 0;
}
