/* The bench's port on an ATmega328P. `avr_driver.c` watches its three general registers. */
#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/sleep.h>
#include <stddef.h>
#include <stdint.h>

extern uint8_t __heap_start;

#define STACK_END (&__heap_start)
#define stack_pointer() ((uint8_t *)SP)

static void begin(void) {}

/* Instructions so far. Reading the lowest byte latches the others. */
static __attribute__((noinline)) uint32_t ticks(void)
{
    uint32_t count;
    for (uint8_t i = 0; i < 4; i++) ((uint8_t *)&count)[i] = GPIOR2;
    return count;
}

static int receive(void *to, size_t size)
{
    if (!GPIOR0) return 0;
    for (uint8_t *at = to; size--;) *at++ = GPIOR1;
    return 1;
}

static void send(const void *from, size_t size)
{
    for (const uint8_t *at = from; size--;) GPIOR1 = *at++;
}

static int end(void)
{
    cli();
    sleep_enable();
    sleep_cpu();
    return 0;
}
