/* Espressif ESP32-C3. UART0 transmits on GPIO21 and receives on GPIO20; the ROM has set up those pins. */
#include "chips/registers.h"
#include "link/uart_board.h"
#include "model.h"

#if BOARD_CLOCK_HZ != 160000000 && BOARD_CLOCK_HZ != 40000000
#error "this board file runs the core at 160 MHz or at 40 MHz"
#endif

#define CRYSTAL_HZ 40000000
#define UART_FIFO 0x60000000
#define UART_DIVISOR 0x60000014
#define UART_STATUS 0x6000001c
#define UART_CLOCK 0x60000078
#define UART_FIFO_BYTES 128
#define FLASH_CONTROL 0x60003008
#define FLASH_SELECT_TIMES 0x60003010
#define FLASH_PHASES 0x60003018
#define POWER_OPTIONS 0x60008000
#define PLL_CALIBRATION 0x6000e040
#define ANALOG_BUSES 0x6000e044
#define CORE_PERIOD 0x600c0008
#define SYSTEM_CLOCK 0x600c0058

/* The ROM's routines have these addresses in every revision of the chip. */
#define ROM_SET_FLASH_DIVIDER ((int (*)(uint8_t divider, uint8_t controller))0x40000150)
#define ROM_SET_FLASH_MODE ((int (*)(int mode))0x40000154)
#define ROM_SUSPEND_CACHE ((uint32_t(*)(void))0x40000524)
#define ROM_RESUME_CACHE ((void (*)(uint32_t preloading))0x40000528)
#define ROM_WRITE_ANALOG ((void (*)(uint8_t block, uint8_t host, uint8_t index, uint8_t value))0x4000195c)
#define ROM_WRITE_ANALOG_BITS \
  ((void (*)(uint8_t block, uint8_t host, uint8_t index, uint8_t high, uint8_t low, uint8_t value))0x40001960)

static void change_watchdog(uintptr_t lock, uint32_t key, uintptr_t address, uint32_t mask, uint32_t value) {
  REGISTER(lock) = key;
  set_field(address, mask, value);
  REGISTER(lock) = 0;
}

static uint32_t bytes_to_send(void) { return REGISTER(UART_STATUS) >> 16 & 0x3ff; }

#if BOARD_CLOCK_HZ != CRYSTAL_HZ
/* The order and the values are those with which ESP-IDF makes 480 MHz from a 40 MHz crystal. */
static void start_pll(void) {
  const uint8_t pll = 0x66;
  REGISTER(ANALOG_BUSES) |= 0x3ff << 8;
  REGISTER(ANALOG_BUSES) &= ~BIT(17);                      /* only the PLL's bus is on */
  REGISTER(POWER_OPTIONS) &= ~(BIT(6) | BIT(8) | BIT(10)); /* nothing holds the PLL or its bus off */
  REGISTER(CORE_PERIOD) |= BIT(2);                         /* 480 MHz, and not 320 */
  REGISTER(PLL_CALIBRATION) &= ~BIT(2);
  REGISTER(PLL_CALIBRATION) |= BIT(3);
  ROM_WRITE_ANALOG(pll, 0, 4, 0x6b); /* the mode */
  ROM_WRITE_ANALOG(pll, 0, 2, 0x50); /* the charge pump, and the crystal undivided */
  ROM_WRITE_ANALOG(pll, 0, 3, 8);    /* the feedback divider */
  ROM_WRITE_ANALOG_BITS(pll, 0, 5, 2, 0, 0);
  ROM_WRITE_ANALOG_BITS(pll, 0, 5, 6, 4, 0);
  ROM_WRITE_ANALOG(pll, 0, 6, 0x93); /* this and the rest set currents and reference levels */
  ROM_WRITE_ANALOG_BITS(pll, 0, 9, 1, 0, 2);
  ROM_WRITE_ANALOG_BITS(pll, 0, 6, 5, 4, 2);
  ROM_WRITE_ANALOG_BITS(pll, 0, 6, 7, 6, 1);
}
#endif

/* Direct boot leaves single-bit reads at a quarter of the flash's clock. This sets what ESP-IDF's default image gets:
 * dual I/O, which needs nothing of the flash's status register, and the clock undivided. */
static void set_flash_reads(void) {
  const int dual_io = 2;
  ROM_SET_FLASH_MODE(dual_io);
  ROM_SET_FLASH_DIVIDER(1, 0);
  REGISTER(FLASH_CONTROL) |= BIT(3) | BIT(18) | BIT(19); /* the data lines are driven high in the idle clocks */
  REGISTER(FLASH_PHASES) |= BIT(6) | BIT(7);             /* the select has set-up and hold times, */
  set_field(FLASH_SELECT_TIMES, 0x3ff, 0);               /* of the least length */
}

/* The flash's clock comes from the same source as the core's, so the cache rests through both changes. */
RUNS_FROM_RAM static void set_clocks_and_flash(void) {
  const uint32_t preloading = ROM_SUSPEND_CACHE();
  set_field(SYSTEM_CLOCK, 0x3ff, 0);
  set_field(SYSTEM_CLOCK, 3u << 10, 0); /* the crystal, since a restart may have left the core on the PLL */
  set_flash_reads();
#if BOARD_CLOCK_HZ != CRYSTAL_HZ
  start_pll();
  set_field(CORE_PERIOD, 0x3, 1); /* a third of 480 MHz */
  set_field(SYSTEM_CLOCK, 3u << 10, 1u << 10);
#endif
  ROM_RESUME_CACHE(preloading);
}

/* boot.S calls this before there are any variables. */
void set_up_chip(void) {
  change_watchdog(0x600080a8, 0x50d83aa1, 0x60008090, ~0u, 0);               /* RTC: off */
  change_watchdog(0x600080b0, 0x8f1d312a, 0x600080ac, BIT(31), BIT(31));     /* super: feeds itself */
  change_watchdog(0x6001f064, 0x50d83aa1, 0x6001f048, BIT(31) | BIT(14), 0); /* timer group 0: off, */
  change_watchdog(0x6001f064, 0x50d83aa1, 0x6001f048, BIT(22), BIT(22));     /* and take that change over */

  /* Once the ROM's banner is out, the UART moves to the crystal, where the core's clock does not matter to it. */
  while (bytes_to_send() != 0) {
  }
  const uint32_t sixteenths = (uint32_t)(16ull * CRYSTAL_HZ / BOARD_BAUD);
  set_field(UART_CLOCK, 0x3fffff, 3u << 20);
  REGISTER(UART_DIVISOR) = sixteenths % 16 << 20 | sixteenths / 16;

  set_clocks_and_flash();
}

void board_init(void) {
  /* The core has a performance counter of its own in place of mcycle: count cycles, and start. */
  WRITE_CSR(0x7e0, 1);
  WRITE_CSR(0x7e1, 1);
}

void board_put(uint8_t byte) {
  while (bytes_to_send() >= UART_FIFO_BYTES - 1) {
  }
  REGISTER(UART_FIFO) = byte;
}

int board_get(void) { return REGISTER(UART_STATUS) & 0x3ff ? (uint8_t)REGISTER(UART_FIFO) : -1; }

uint64_t board_cycles(void) { return READ_CSR(0x7e2); }
uint64_t board_instructions(void) { return 0; }
