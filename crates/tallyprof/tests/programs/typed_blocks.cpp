// Writes the field `second` once in each kind of block. A comment has the name that it should get.
#include <map>
#include <memory>
#include <vector>

struct Plain { long first, second; };
struct Virtual {
    virtual ~Virtual() = default;
    long second;
};

template <class T> __attribute__((noinline)) static void mark(T *object) {
    for (int i = 0; i < 77; i++) *static_cast<volatile long *>(&object->second) = i;
}

int main() {
    std::vector<Virtual> virtuals(4); // [1].second
    mark(&virtuals[1]);
    auto unique = std::make_unique<Plain>(); // second
    mark(unique.get());
    auto several = std::make_unique<Plain[]>(3); // [2].second
    mark(&several[2]);
    auto shared = std::make_shared<Plain>(); // second
    mark(shared.get());
    std::map<int, Plain> map;
    mark(&map[5]); // second.second
    Plain *array = new Plain[4]; // [3].second
    mark(array + 3);
    delete[] array;
}
