/* usage: reduce MEBIBYTES
 * An in-place MPI_Reduce. The root checks every sum, and the other ranks that their words are unchanged. */
#include "check.h"
#include <stdint.h>
#include <stdlib.h>

/* Differs for each place and each weight, and adds up as the weights do. */
static uint64_t word(size_t index, uint64_t weight)
{
    return (2 * index + 1) * 0x9e3779b97f4a7c15 * weight;
}

/* Far apart, so that counting some ranks in place of others changes the sum. */
static uint64_t weight_of(int rank)
{
    uint64_t weight = 1;
    while (rank--)
        weight *= 3;
    return weight;
}

int main(int argc, char **argv)
{
    begin(&argc, &argv);
    CHECK(argc == 2);
    size_t count = ((size_t)atoi(argv[1]) << 20) / sizeof(uint64_t);
    uint64_t *words = malloc(count * sizeof *words), weight = weight_of(me);
    CHECK(count && words);
    for (size_t i = 0; i < count; i++)
        words[i] = word(i, weight);

    MPI_Reduce(me == 0 ? MPI_IN_PLACE : words, me == 0 ? words : NULL, count, MPI_UINT64_T, MPI_SUM, 0, MPI_COMM_WORLD);

    for (int rank = 1; me == 0 && rank < ranks; rank++)
        weight += weight_of(rank);
    for (size_t i = 0; i < count; i++)
        if (words[i] != word(i, weight))
            FAIL("word %zu of %zu is wrong", i, count);
    free(words);
    end();
}
