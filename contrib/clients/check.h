/* What the MPI test programs share. */
#pragma once
#include <mpi.h>
#include <stdio.h>

static int me, ranks;

/* Ends the whole job. The rest is a format and its arguments. */
#define FAIL(format, ...) \
    do { \
        fprintf(stderr, "rank %d line %d: " format "\n", me, __LINE__, __VA_ARGS__); \
        MPI_Abort(MPI_COMM_WORLD, 1); \
    } while (0)

#define CHECK(condition) \
    do { \
        if (!(condition)) \
            FAIL("%s", #condition); \
    } while (0)

static inline void begin(int *argc, char ***argv)
{
    MPI_Init(argc, argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
}

/* The rig looks for this line, which follows the checks of every rank. */
static inline void end(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (me == 0)
        printf("%d ranks agree\n", ranks);
}
