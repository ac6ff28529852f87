/* WCH CH32V307. USART1 transmits on PA9 and receives on PA10. Only an option byte starts a watchdog. */
#include "chips/f1_family.h"

#if BOARD_CLOCK_HZ != 144000000
#error "this board file runs the core at 144 MHz"
#endif

#define EXTENDED_CONTROL 0x40023800
#define SYSTICK_CONTROL 0xe000f000
#define SYSTICK_COUNT 0xe000f008

void board_init(void) {
  return_to_internal_oscillator();
  WRITE_CSR(0xbc0, 0x1f);                /* the pipeline and branch prediction */
  REGISTER(EXTENDED_CONTROL) |= BIT(4);  /* the PLL takes the internal 8 MHz undivided, */
  REGISTER(CLOCK_CONFIGURATION) = 0x400; /* times 18; the slow bus at half of that */
  switch_to_pll();
  start_usart(0x4004, 0x40010804, 4);
  REGISTER(SYSTICK_CONTROL) = 5; /* on, at the core's clock */
}

uint64_t board_cycles(void) { return READ_HALVES(REGISTER(SYSTICK_COUNT + 4), REGISTER(SYSTICK_COUNT)); }
uint64_t board_instructions(void) { return 0; }
