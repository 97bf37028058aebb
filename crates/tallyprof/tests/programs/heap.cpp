// A comment gives each function's allocations, bytes, peak and leak. NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): `use` hides blocks.
#include <cstdint>
#include <iostream>
#include <new>
#include <vector>

// Debian's mimalloc aborts where it should throw.
#ifndef ABORTS
#define ABORTS 0
#endif

#define KEEP extern "C" __attribute__((noinline))

struct alignas(128) Wide {
    char bytes[256];
};

template <typename T> static T *use(T *block) {
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

// 1, 4, 4, 4.
KEEP void leaks() { use(new int(7)); }

// 4, 1536, 0, 0.
KEEP void forms() {
    delete[] use(new char[512]);
    delete use(new Wide);
    delete[] use(new (std::nothrow) Wide[2]);
    ::operator delete(use(::operator new(256, std::nothrow)), std::nothrow);
    use(&std::cout);
}

// 11, 8188, 6144, 0: capacities of 1 to 1024, of which the last two are live together.
KEEP void pushes() {
    std::vector<int> numbers;
    for (int number = 0; number < 1024; number++) numbers.push_back(number);
    use(numbers.data());
}

// 1, 48, 0, 0. It lies deeper than the call that throws.
KEEP void afterwards() {
    char room[4000];
    use(room);
    delete[] use(new char[48]);
    use(room);
}

int main() {
    volatile std::size_t absurd = SIZE_MAX / 4;
    int caught = ABORTS;
    leaks();
    forms();
    pushes();
    try {
        if (!ABORTS) delete[] use(new char[absurd]);
    } catch (const std::bad_alloc &) {
        caught = 1;
    }
    afterwards();
    std::cerr << "";
    return caught ? 0 : 1;
}
// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
