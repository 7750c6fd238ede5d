/* The bench's port on this computer: two files, and nothing to measure. */
#include <stdint.h>
#include <stdio.h>

static FILE *samples, *replies;
static uint8_t no_stack;

#define STACK_END (&no_stack)
#define stack_pointer() (&no_stack)
#define ticks() 0u

static void begin(void)
{
    samples = fopen("samples.bin", "rb");
    replies = fopen("replies.bin", "wb");
}

static int receive(void *to, size_t size) { return fread(to, size, 1, samples) == 1; }

static void send(const void *from, size_t size) { fwrite(from, size, 1, replies); }

static int end(void) { return fclose(samples) | fclose(replies); }
