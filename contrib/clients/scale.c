/* Every rank talks to every other, with small and large messages, then takes a ticket by RMA unless given --no-rma. */
#include "check.h"
#include <stdlib.h>
#include <string.h>

static void all_to_all(int block)
{
    int *out = malloc(sizeof(int) * ranks * block), *in = malloc(sizeof(int) * ranks * block);
    CHECK(out && in);
    for (int i = 0; i < ranks * block; i++) {
        out[i] = me * 1000003 + i;
        in[i] = -1;
    }
    MPI_Alltoall(out, block, MPI_INT, in, block, MPI_INT, MPI_COMM_WORLD);
    for (int i = 0; i < ranks * block; i++)
        CHECK(in[i] == i / block * 1000003 + me * block + i % block);
    free(out);
    free(in);
}

static int sum_over_ranks(int value)
{
    int sum;
    MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

static void take_ticket(void)
{
    int *counter, one = 1, ticket;
    MPI_Win window;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &counter, &window);
    *counter = 0;
    MPI_Win_fence(0, window);
    MPI_Fetch_and_op(&one, &ticket, MPI_INT, 0, 0, MPI_SUM, window);
    MPI_Win_fence(0, window);
    CHECK(sum_over_ranks(ticket) == ranks * (ranks - 1) / 2);
    MPI_Win_free(&window);
}

int main(int argc, char **argv)
{
    begin(&argc, &argv);
    for (int block = 1; block <= 1 << 14; block <<= 7)
        all_to_all(block);
    for (int round = 0; round < 100; round++)
        CHECK(sum_over_ranks(round) == round * ranks);
    if (argc < 2 || strcmp(argv[1], "--no-rma") != 0)
        take_ticket();
    end();
}
