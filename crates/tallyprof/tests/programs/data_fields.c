/* Writes one element of each kind of aggregate. */
struct inner { char tag; short pair[2]; };
typedef struct { long first; union { int whole; char parts[4]; }; struct inner nested[3]; } outer;
volatile outer records[2];
volatile int grid[3][5];
static void *volatile kept;

int main(void) {
    volatile char local[100];
    kept = (void *)local;
    local[0] = 1;
    records[1].whole = 1;
    records[1].nested[2].pair[1] = 1;
    grid[2][3] = 1;
    kept = 0;
}
