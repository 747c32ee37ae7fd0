/* QEMU's `virt` machine. Its RAM goes on past this region. */
MEMORY { RAM : ORIGIN = 0x80000000, LENGTH = 4M }

REGION_ALIAS("REGION_TEXT", RAM);
REGION_ALIAS("REGION_RODATA", RAM);
REGION_ALIAS("REGION_DATA", RAM);
REGION_ALIAS("REGION_BSS", RAM);
REGION_ALIAS("REGION_HEAP", RAM);
REGION_ALIAS("REGION_STACK", RAM);

_max_hart_id = 3;
_hart_stack_size = 64K;

/* Outside the image, so it is zero at power-on and a reset leaves it alone. */
_restarts = ORIGIN(RAM) + LENGTH(RAM);
