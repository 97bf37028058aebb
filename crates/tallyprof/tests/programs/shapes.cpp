// Right: geometry::Square::area() 1,000 calls; fail(int) 40, of which 10 throw; prints "4000 10 40".
#include <cstdio>
#include <stdexcept>
#define KEEP __attribute__((noinline))
namespace geometry {
struct Shape { virtual int area() const = 0; virtual ~Shape() = default; };
struct Square : Shape { int side = 2; KEEP int area() const override { return side * side; } };
}
static int unwound;
struct Guard { ~Guard() { unwound++; } };
KEEP void fail(int depth) { Guard guard; if (depth == 0) throw std::runtime_error("bottom"); fail(depth - 1); }
int main()
{
    geometry::Square square;
    geometry::Shape *volatile shape = &square;
    int sum = 0, caught = 0;
    for (int i = 0; i < 1000; i++) sum += shape->area();
    for (volatile int depth = 3; caught < 10;) {
        try { fail(depth); } catch (const std::exception &) { caught++; }
    }
    std::printf("%d %d %d\n", sum, caught, unwound);
}
