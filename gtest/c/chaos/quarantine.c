/* The buffers of operations that have ended. Each is overwritten at once, so that a late read sends wrong bytes, and
 * is kept for a while, so that a late write shows. */
#include "player.h"

static struct typed *kept[64];
static size_t oldest;

static void replace_oldest(struct typed *buffer)
{
    struct typed *old = kept[oldest];
    kept[oldest] = buffer;
    oldest = (oldest + 1) % COUNT(kept);
    if (!old)
        return;
    CHECK(untouched(old->memory, old->memory_length), "a %s buffer of %zu bytes was written after its operation ended",
          layout_name[old->layout], old->length);
    typed_free(old);
}

void quarantine(struct typed *buffer)
{
    CHECK(buffer->finishes == buffer->starts, "an operation ended before its generic datatype was finished");
    memset(buffer->memory, POISON, buffer->memory_length);
    replace_oldest(buffer);
}

void empty_quarantine(void)
{
    for (size_t i = 0; i < COUNT(kept); i++)
        replace_oldest(NULL);
}
