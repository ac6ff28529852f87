/* Sipeed Longan Nano. USART0 transmits on PA9 and receives on PA10. Only an option byte starts a watchdog. */
#include "chips/f1_family.h"

#if BOARD_CLOCK_HZ != 108000000
#error "this board file runs the core at 108 MHz"
#endif

void board_init(void) {
  return_to_internal_oscillator();
  REGISTER(CLOCK_CONFIGURATION) = 0x20280400; /* half of the internal 8 MHz, times 27; the slow bus at half of that */
  switch_to_pll();
  start_usart(0x4005, 0x40010804, 4);
  WRITE_CSR(0x320, 0); /* mcountinhibit */
}

uint64_t board_cycles(void) { return read_mcycle(); }
uint64_t board_instructions(void) { return read_minstret(); }
