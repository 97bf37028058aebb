// Blocks that the standard library allocates are named after the code that asked for them.
#include <atomic>
#include <memory>
#include <thread>
#include <vector>

namespace game {
struct Point { volatile int x, y; };
struct Player : Point { std::atomic<long> score; };
Player players[2];
}

__attribute__((noinline)) volatile int *by_new() { return new int[10]; }
__attribute__((noinline)) void by_vector(std::vector<double> &values) { values.reserve(100); }

static void play(int side) {
    volatile int *numbers = by_new();
    std::vector<double> values;
    by_vector(values);
    for (int i = 0; i < 100; i++) {
        numbers[3] = i;
        *static_cast<volatile double *>(values.data()) = i;
        game::players[side].y = i;
        game::players[side].score++;
    }
    delete[] numbers;
}

int main() {
    std::thread other(play, 1);
    play(0);
    other.join();
}
