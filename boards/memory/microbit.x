MEMORY {
  FLASH : ORIGIN = 0x00000000, LENGTH = 256K
  RAM : ORIGIN = 0x20000000, LENGTH = 16K
}
ASSERT(_stack_start - __sheap >= 768, "statics leave too little RAM for the interrupt stack");
