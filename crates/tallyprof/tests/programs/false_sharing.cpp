// Two threads add to neighbouring fields, which -DPADDED moves apart. The argument says where those lie.
#include <atomic>
#include <cstring>
#include <memory>
#include <thread>
#include <vector>

#ifdef PADDED
#define FIELD alignas(64)
#else
#define FIELD
#endif

struct alignas(64) Totals {
    FIELD std::atomic<long> hits{0};
    FIELD std::atomic<long> misses{0};
};

struct Slot {
    FIELD volatile long count = 0;
};

constexpr int ROUNDS = 20000;
static Totals global_totals;

// Else one might finish before the other begins, on a busy machine.
static void keep_pace(int round) {
    constexpr int BETWEEN_MEETINGS = 500;
    alignas(64) static std::atomic<int> arrivals;
    if (round % BETWEEN_MEETINGS != 0) return;
    arrivals++;
    while (arrivals < 2 * (round / BETWEEN_MEETINGS + 1)) std::this_thread::yield();
}

static void count(Totals &totals) {
    std::thread first([&totals] { for (int i = 0; i < ROUNDS; i++) { totals.hits++; keep_pace(i); } }); // hits
    std::thread second([&totals] { for (int i = 0; i < ROUNDS; i++) { totals.misses++; keep_pace(i); } }); // misses
    first.join();
    second.join();
}

int main(int, char **argv) {
    if (!std::strcmp(argv[1], "global")) count(global_totals);
    if (!std::strcmp(argv[1], "heap")) {
        auto *on_heap = new Totals;
        count(*on_heap);
        delete on_heap;
    }
    if (!std::strcmp(argv[1], "stack")) {
        Totals on_stack;
        count(on_stack);
    }
    if (!std::strcmp(argv[1], "openmp")) {
        std::vector<Slot> slots(2);
#pragma omp parallel for num_threads(2)
        for (int thread = 0; thread < 2; thread++)
            for (int i = 0; i < ROUNDS; i++) { slots[thread].count = slots[thread].count + 1; keep_pace(i); } // count
    }
}
