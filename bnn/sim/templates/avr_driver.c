/* Steps simavr through the bench, an instruction at a time, and is its link to the files. */
#include <stdint.h>
#include <stdio.h>

/* Declared here, since simavr's own package comes without its headers. */
struct avr_t *avr_make_mcu_by_name(const char *name);
int avr_init(struct avr_t *);
int avr_run(struct avr_t *);
void avr_loadcode(struct avr_t *, uint8_t *code, uint32_t size, uint32_t address);
void avr_register_io_read(struct avr_t *, uint16_t, uint8_t (*)(struct avr_t *, uint16_t, void *), void *);
void avr_register_io_write(struct avr_t *, uint16_t, void (*)(struct avr_t *, uint16_t, uint8_t, void *), void *);

enum { RUNNING = 2, DONE = 6 };
enum { MORE = 0x3E, DATA = 0x4A, TICKS = 0x4B };

static FILE *samples, *replies;
static uint32_t instructions, latched, tick_bytes;

static uint8_t read_register(struct avr_t *avr, uint16_t address, void *unused)
{
    if (address == MORE) return ungetc(getc(samples), samples) != EOF;
    if (address == DATA) return (uint8_t)getc(samples);
    latched = tick_bytes++ % 4 ? latched >> 8 : instructions;
    return (uint8_t)latched;
}

static void write_register(struct avr_t *avr, uint16_t address, uint8_t value, void *unused)
{
    putc(value, replies);
}

int main(void)
{
    static uint8_t flash[32768];
    struct avr_t *avr = avr_make_mcu_by_name("atmega328p");
    int state;
    samples = fopen("samples.bin", "rb");
    replies = fopen("replies.bin", "wb");
    avr_init(avr);
    avr_loadcode(avr, flash, (uint32_t)fread(flash, 1, sizeof flash, fopen("bench.bin", "rb")), 0);
    avr_register_io_read(avr, MORE, read_register, NULL);
    avr_register_io_read(avr, DATA, read_register, NULL);
    avr_register_io_read(avr, TICKS, read_register, NULL);
    avr_register_io_write(avr, DATA, write_register, NULL);
    while ((state = avr_run(avr)) == RUNNING) instructions++;
    return fclose(replies) || state != DONE;
}
