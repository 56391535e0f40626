// Preloaded, this makes process 0 the last to finalise, as a busy machine may.
#include <mpi.h>
#include <unistd.h>

int MPI_Finalize(void) {
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) sleep(1);
    return PMPI_Finalize();
}
