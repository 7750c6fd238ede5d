/* Both boards get more memory than any real chip, so that every network can be checked. */
MEMORY {
    FLASH : ORIGIN = 0, LENGTH = 4M
    RAM : ORIGIN = 0x20000000, LENGTH = 4M
}
ENTRY(reset)
SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    .data : { data_start = .; *(.data*) data_end = .; } > RAM AT > FLASH
    .bss (NOLOAD) : { *(.bss*) . = ALIGN(8) + 8K; stack_top = .; } > RAM
    data_in_flash = LOADADDR(.data);
}
