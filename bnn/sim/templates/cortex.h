/* The bench's port under QEMU: start-up code, files by semihosting, and the board's timer. */
#include <stddef.h>
#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define STACK_END (stack_top - 8192)

enum { OPEN = 0x01, WRITE = 0x05, READ = 0x06, EXIT = 0x18, DONE = 0x20026, FAULT = 0x20023 };

extern uint8_t stack_top[], data_in_flash[], data_start[], data_end[];
static uintptr_t samples, replies;
int main(void);

static uintptr_t host(uintptr_t operation, uintptr_t argument)
{
    register uintptr_t r0 __asm__("r0") = operation, r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static uintptr_t ask(uintptr_t operation, uintptr_t first, uintptr_t second, uintptr_t third)
{
    volatile uintptr_t arguments[3] = {first, second, third};
    return host(operation, (uintptr_t)arguments);
}

static inline __attribute__((always_inline)) uint8_t *stack_pointer(void)
{
    uint8_t *pointer;
    __asm__ volatile("mov %0, sp" : "=r"(pointer));
    return pointer;
}

static __attribute__((noinline)) uint32_t ticks(void)
{
#if __ARM_ARCH == 6
    REGISTER(0x40008040) = 1; /* nRF51 TIMER0: capture, then read */
    return REGISTER(0x40008540);
#else
    return -REGISTER(0x40000004); /* CMSDK timer 0, which counts down */
#endif
}

static void begin(void)
{
#if __ARM_ARCH == 6
    REGISTER(0x40008508) = 3; /* 32 bits */
    REGISTER(0x40008510) = 0; /* at 16 MHz */
    REGISTER(0x40008000) = 1;
#else
    REGISTER(0x40000008) = 0xFFFFFFFF;
    REGISTER(0x40000000) = 1;
#endif
    samples = ask(OPEN, (uintptr_t) "samples.bin", 1, 11);
    replies = ask(OPEN, (uintptr_t) "replies.bin", 5, 11);
}

static int receive(void *to, size_t size) { return !ask(READ, samples, (uintptr_t)to, size); }

static void send(const void *from, size_t size) { ask(WRITE, replies, (uintptr_t)from, size); }

static int end(void) { return (int)host(EXIT, DONE); }

static void fault(void) { host(EXIT, FAULT); }

/* QEMU starts with its RAM clear. */
void reset(void)
{
#ifdef __ARM_FP
    REGISTER(0xE000ED88) |= 0xF << 20;
#endif
    for (ptrdiff_t i = 0; i < data_end - data_start; i++) data_start[i] = data_in_flash[i];
    main();
}

static const struct {
    uint8_t *stack;
    void (*handlers[3])(void);
} vectors __attribute__((section(".vectors"), used)) = {stack_top, {reset, fault, fault}};
