/* SiFive HiFive1 Rev B. UART0 is on the board's own USB serial port. */
#include "chips/registers.h"
#include "link/uart_board.h"
#include "model.h"

#define CRYSTAL_HZ 16000000
#define RATED_HZ 320000000
/* The PLL's oscillator runs at a multiple of the crystal, from 384 to 768 MHz, and is then divided by 2, 4 or 8. */
#define PLL_SHIFT (BOARD_CLOCK_HZ >= 192000000 ? 1 : BOARD_CLOCK_HZ >= 96000000 ? 2 : 3)
#define PLL_MULTIPLE ((BOARD_CLOCK_HZ << PLL_SHIFT) / CRYSTAL_HZ)
/* The flash part is rated for more, but the FE310 is reported to misread it above this. */
#define MOST_FLASH_HZ 50000000
#define FLASH_DIVIDER_AT(hertz) (((hertz)-1) / (2 * MOST_FLASH_HZ))
#define BAUD_DIVISOR ((BOARD_CLOCK_HZ + BOARD_BAUD / 2) / BOARD_BAUD - 1)

#if BOARD_CLOCK_HZ != CRYSTAL_HZ && (BOARD_CLOCK_HZ % 8000000 || BOARD_CLOCK_HZ < 48000000 || BOARD_CLOCK_HZ > RATED_HZ)
#error "this board file runs the core at 16 MHz, or at a multiple of 8 MHz from 48 to 320"
#endif
#if BAUD_DIVISOR > 0xffff
#error "the UART cannot go as slowly as this baud rate at this clock; set clock_hz to 16000000"
#endif

#define TIMER 0x0200bff8
#define WATCHDOG_CONFIGURATION 0x10000000
#define WATCHDOG_KEY 0x1000001c
#define RING_OSCILLATOR 0x10008000
#define CRYSTAL 0x10008004
#define PLL 0x10008008
#define PLL_DIVIDER 0x1000800c
#define PIN_FUNCTION_ENABLE 0x10012038
#define PIN_FUNCTION_SELECT 0x1001203c
#define UART_TRANSMIT 0x10013000
#define UART_RECEIVE 0x10013004
#define UART_TRANSMIT_CONTROL 0x10013008
#define UART_RECEIVE_CONTROL 0x1001300c
#define UART_DIVISOR 0x10013018
#define FLASH_DIVIDER 0x10014000
#define FLASH_MAPPED 0x10014060
#define FLASH_FORMAT 0x10014064

static void start_oscillator(uintptr_t oscillator) {
  REGISTER(oscillator) |= BIT(30);
  await_bits(oscillator, BIT(31));
}

/* The core runs from the ring oscillator while the PLL is set. */
static void start_clock(void) {
  start_oscillator(RING_OSCILLATOR);
  start_oscillator(CRYSTAL);
  REGISTER(PLL) &= ~BIT(16);
  REGISTER(PLL) |= BIT(17) | BIT(18); /* from the crystal, and passed straight through */
  REGISTER(PLL_DIVIDER) = 0x100;
#if BOARD_CLOCK_HZ != CRYSTAL_HZ
  set_field(PLL, 0xff7, PLL_SHIFT << 10 | (PLL_MULTIPLE - 1) << 4 | 1);
  REGISTER(PLL) &= ~BIT(18);
  /* The lock bit means nothing for the first 100 microseconds, which is under four whole ticks at 32768 Hz. */
  const uint32_t start = REGISTER(TIMER);
  while (REGISTER(TIMER) - start <= 4) {
  }
  await_bits(PLL, BIT(31));
#endif
  REGISTER(PLL) |= BIT(16);
}

/* Unmapping the flash ends the read that is open in the old format. Reading back waits until it is mapped again. */
RUNS_FROM_RAM static void set_flash_reads(uint32_t format, uint32_t divider) {
  REGISTER(FLASH_MAPPED) = 0;
  REGISTER(FLASH_FORMAT) = format;
  REGISTER(FLASH_DIVIDER) = divider;
  REGISTER(FLASH_MAPPED) = 1;
  (void)REGISTER(FLASH_MAPPED);
}

void board_init(void) {
  REGISTER(WATCHDOG_KEY) = 0x51f15e;
  REGISTER(WATCHDOG_CONFIGURATION) = 0;

  /* Dual I/O: the command 0xBB on one line, and then three address bytes, four idle clocks and the data on two. Four
   * lines would need a lasting change to the flash's status register. The first divider suits any clock. */
  const uint32_t dual_reads = 0xbb << 16 | 1 << 12 | 1 << 10 | 4 << 4 | 3 << 1 | 1;
  set_flash_reads(dual_reads, FLASH_DIVIDER_AT(RATED_HZ));
  start_clock();
  set_flash_reads(dual_reads, FLASH_DIVIDER_AT(BOARD_CLOCK_HZ));

  REGISTER(PIN_FUNCTION_SELECT) &= ~(BIT(16) | BIT(17));
  REGISTER(PIN_FUNCTION_ENABLE) |= BIT(16) | BIT(17);
  REGISTER(UART_DIVISOR) = BAUD_DIVISOR;
  REGISTER(UART_TRANSMIT_CONTROL) = 1;
  REGISTER(UART_RECEIVE_CONTROL) = 1;
}

void board_put(uint8_t byte) {
  await_field(UART_TRANSMIT, BIT(31), 0);
  REGISTER(UART_TRANSMIT) = byte;
}

int board_get(void) {
  const uint32_t received = REGISTER(UART_RECEIVE);
  return received & BIT(31) ? -1 : (uint8_t)received;
}

uint64_t board_cycles(void) { return read_mcycle(); }
uint64_t board_instructions(void) { return read_minstret(); }
