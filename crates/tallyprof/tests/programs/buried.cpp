// Nearly all of its time is in std::map and std::sort, under two lines of its own.
#include <algorithm>
#include <cstdio>
#include <map>
#include <vector>

namespace {
using Numbers = std::vector<unsigned>;

std::size_t count_distinct(const Numbers &numbers) {
    std::map<unsigned, int> seen;
    for (unsigned number : numbers) {
        seen[number % 100000] += 1; // hottest
    }
    return seen.size();
}

unsigned median(Numbers numbers) {
    std::sort(numbers.begin(), numbers.end()); // second
    return numbers[numbers.size() / 2];
}
} // namespace

int main() {
    Numbers numbers(1500000);
    unsigned state = 1;
    for (unsigned &number : numbers) number = state = state * 1664525 + 1013904223;
    std::printf("%zu %u\n", count_distinct(numbers), median(Numbers(numbers.begin(), numbers.begin() + 600000)));
}
