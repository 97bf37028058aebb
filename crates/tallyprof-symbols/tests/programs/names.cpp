namespace geometry {
struct Grid {
    int cells;
    __attribute__((always_inline)) void touch(int) const { __asm__ volatile("nop; .globl in_touch; in_touch: nop"); }
    __attribute__((noinline)) int area(int scale) const;
};

int Grid::area(int scale) const {
    touch(scale);
    return cells * scale;
}

static inline __attribute__((always_inline)) void hidden() { __asm__ volatile("nop; .globl in_hidden; in_hidden: nop"); }
}

int main(int count, char **) {
    geometry::hidden();
    return geometry::Grid{count}.area(count);
}
