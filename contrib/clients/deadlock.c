/* Two ranks that deadlock: each sends MPI tag 7, and waits for tag 8. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    static char out[1 << 20], in[1 << 20];
    int rank;
    MPI_Request send;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Isend(out, rank ? sizeof out : 4, MPI_CHAR, 1 - rank, 7, MPI_COMM_WORLD, &send);
    printf("rank %d waits\n", rank);
    fflush(stdout);
    MPI_Recv(in, sizeof in, MPI_CHAR, 1 - rank, 8, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
