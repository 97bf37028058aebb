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

// Else they would hardly meet on a busy machine.
static void let_others_run(int round) {
    alignas(64) static std::atomic<int> started;
    if (round == 0) started++;
    while (round % 100 == 0 && (std::this_thread::yield(), started < 2)) {}
}

static void count(Totals &totals) {
    std::thread first([&totals] { for (int i = 0; i < ROUNDS; i++) { totals.hits++; let_others_run(i); } }); // hits
    std::thread second([&totals] { for (int i = 0; i < ROUNDS; i++) { totals.misses++; let_others_run(i); } }); // misses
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
            for (int i = 0; i < ROUNDS; i++) { slots[thread].count = slots[thread].count + 1; let_others_run(i); } // count
    }
}
