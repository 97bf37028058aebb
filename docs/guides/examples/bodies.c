/* Adds up the pull between all pairs of 8,000 bodies. Each rank takes a block of them, or with -DDEALT every nth. */
#include <mpi.h>
#include <stdio.h>

enum { BODIES = 8000 };

__attribute__((noinline)) static double pull(int a, int b) {
    double distance = a - b;
    for (int i = 0; i < 10; i++) distance = distance / 2 + 9 / distance;
    return 1 / distance;
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    double own = 0, all = 0;
    for (int body = 0; body < BODIES; body++) {
#ifdef DEALT
        int owner = body % ranks;
#else
        int owner = body * ranks / BODIES;
#endif
        for (int other = 0; owner == rank && other < body; other++) own += pull(body, other);
    }
    MPI_Allreduce(&own, &all, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("%.0f\n", all);
    return MPI_Finalize();
}
