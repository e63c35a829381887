/* Random choices. */
#include "ledger.h"

static uint64_t state;

void seed_dice(uint64_t seed)
{
    state = next_random(&seed);
}

uint64_t roll(uint64_t sides)
{
    return next_random(&state) % sides;
}

bool one_in(unsigned odds)
{
    return roll(odds) == 0;
}

/* Just past the longest message of one frame, and the default rendezvous thresholds. */
const size_t class_limit[SIZE_CLASSES] = {64, 9 * KIB, 70 * KIB, 600 * KIB};

int roll_class(void)
{
    int percent = roll(100);
    return (percent >= 45) + (percent >= 82) + (percent >= 98);
}

size_t roll_length(int class)
{
    size_t length = roll(class_limit[class] + 1);
    if (length > 1 && one_in(4)) /* thresholds lie at powers of two */
        length = ((size_t)1 << (63 - __builtin_clzll(length - 1))) + roll(3) - 1;
    return length;
}
