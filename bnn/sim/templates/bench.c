/* Runs an exported network on each sample that arrives, and sends back what it gives.
 * `model.h` defines the types `arena`, `raw` and `score`, INPUTS, SCORES and PREDICT.
 * For a spiking network, samples are the FRAMES of each clip in turn, and it defines CLEAR too.
 * With GET_TOTALS, the TOTALS so far follow each frame's scores. */
#include "model.h"
#include "port.h"

#define UNUSED_STACK 0xA5

struct reply {
    int32_t label;
    uint32_t ticks, stack;
};

/* Apart, and of their exact sizes, so that a sanitizer sees any step past them. */
static arena memory;
static raw sample[INPUTS];
static score scores[SCORES];

static __attribute__((noinline)) void run(struct reply *reply)
{
    volatile uint8_t *const top = stack_pointer(), *at;
    uint32_t idle, start;
    int label;
    for (at = STACK_END; at < top; at++) *at = UNUSED_STACK;
    start = ticks();
    idle = ticks() - start;
    start = ticks();
    label = PREDICT(&memory, sample, scores);
    reply->ticks = ticks() - start - idle;
    reply->label = label;
    for (at = STACK_END; at < top && *at == UNUSED_STACK; at++) continue;
    reply->stack = (uint32_t)(top - at);
}

/* The network must not count on what the arena holds. */
static void spoil(void *bytes, size_t size)
{
    while (size--) ((volatile uint8_t *)bytes)[size] = 0x5B;
}

int main(void)
{
    struct reply reply;
    begin();
    for (uint32_t count = 0; receive(sample, sizeof sample); count++) {
#ifdef FRAMES
        if (count % FRAMES == 0) {
            spoil(&memory, sizeof memory);
            CLEAR(&memory);
        }
        spoil(memory.words, sizeof memory.words);
#else
        spoil(&memory, sizeof memory);
#endif
        run(&reply);
        send(&reply, sizeof reply);
        send(scores, sizeof scores);
#ifdef GET_TOTALS
        static int64_t totals[TOTALS];
        GET_TOTALS(&memory, totals);
        send(totals, sizeof totals);
#endif
    }
    return end();
}
