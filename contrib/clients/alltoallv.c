/* usage: alltoallv ROUNDS SEED
 * MPI_Alltoallv with random counts. Both ends work a block out from the seed, so nothing else passes between ranks. */
#include "check.h"
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Untouched bytes follow each block, to show an overrun. Their odd number also misaligns the blocks. */
enum { GAP = 3, UNTOUCHED = 0xa5 };

/* All that one rank sends, or receives, in a round. */
struct blocks {
    int *counts, *offsets;
    unsigned char *bytes;
    size_t size;
};

static uint64_t seed;

static uint64_t stir(uint64_t x)
{
    for (int step = 0; step < 3; step++)
        x = (x ^ x >> 32) * 0xd6e8feb86659fd93 + 1;
    return x ^ x >> 32;
}

static uint64_t key_of(int round, int from, int to)
{
    return stir(stir(seed) + ((uint64_t)round * ranks + from) * ranks + to);
}

/* Mostly short or empty, with one in eight up to 512 KiB, which is past every protocol's threshold. */
static int count_of(uint64_t key)
{
    int bits = key % 8 ? key / 8 % 14 : 14 + key / 8 % 6;
    return (key >> 32) % (1 << bits);
}

static void fill(unsigned char *block, size_t count, uint64_t key)
{
    for (; count >= sizeof key; block += sizeof key, count -= sizeof key, key += 0x9e3779b97f4a7c15)
        memcpy(block, &key, sizeof key);
    memcpy(block, &key, count);
}

static struct blocks make_blocks(int round, int outgoing)
{
    struct blocks made = {.counts = malloc(ranks * sizeof(int)), .offsets = malloc(ranks * sizeof(int))};
    uint64_t keys[ranks];
    CHECK(made.counts && made.offsets);
    for (int peer = 0; peer < ranks; peer++) {
        keys[peer] = outgoing ? key_of(round, me, peer) : key_of(round, peer, me);
        made.counts[peer] = count_of(keys[peer]);
        made.offsets[peer] = made.size;
        made.size += made.counts[peer] + GAP;
    }
    CHECK((made.bytes = malloc(made.size)));
    for (int peer = 0; peer < ranks; peer++) {
        fill(made.bytes + made.offsets[peer], made.counts[peer], stir(keys[peer]));
        memset(made.bytes + made.offsets[peer] + made.counts[peer], UNTOUCHED, GAP);
    }
    return made;
}

static void free_blocks(struct blocks blocks)
{
    free(blocks.counts);
    free(blocks.offsets);
    free(blocks.bytes);
}

static void run_round(int round)
{
    struct blocks out = make_blocks(round, 1), due = make_blocks(round, 0);
    unsigned char *in = malloc(due.size);
    CHECK(in);
    memset(in, UNTOUCHED, due.size);
    MPI_Alltoallv(out.bytes, out.counts, out.offsets, MPI_BYTE, in, due.counts, due.offsets, MPI_BYTE, MPI_COMM_WORLD);
    for (int peer = 0; peer < ranks; peer++)
        if (memcmp(in + due.offsets[peer], due.bytes + due.offsets[peer], due.counts[peer] + GAP) != 0)
            FAIL("round %d: the %d bytes from rank %d are wrong", round, due.counts[peer], peer);
    free(in);
    free_blocks(out);
    free_blocks(due);
}

int main(int argc, char **argv)
{
    begin(&argc, &argv);
    CHECK(argc == 3);
    seed = strtoull(argv[2], NULL, 0);
    for (int round = 0, rounds = atoi(argv[1]); round < rounds; round++)
        run_round(round);
    end();
}
