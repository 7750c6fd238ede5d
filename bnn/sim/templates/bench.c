/* Runs an exported network on each sample that arrives, and sends back what it gives.
 * `model.h` defines the types `arena`, `raw` and `score`, INPUTS, SCORES and PREDICT. */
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

int main(void)
{
    struct reply reply;
    begin();
    while (receive(sample, sizeof sample)) {
        /* The network must not count on what the arena holds. */
        for (size_t i = 0; i < sizeof memory; i++) ((volatile uint8_t *)&memory)[i] = 0x5B;
        run(&reply);
        send(&reply, sizeof reply);
        send(scores, sizeof scores);
    }
    return end();
}
