/* Raspberry Pi Pico 2. UART0 transmits on GP0 and receives on GP1. The watchdog is off after a reset. */
#include "chips/registers.h"
#include "link/harts.h"
#include "link/uart_board.h"
#include "model.h"

#if BOARD_CLOCK_HZ != 150000000
#error "this board file runs the core at 150 MHz"
#endif

#define CRYSTAL_HZ 12000000
#define REFERENCE_CLOCK 0x40010030
#define SYSTEM_CLOCK 0x4001003c
#define PERIPHERAL_CLOCK 0x40010048
#define CLOCK_RESCUE 0x40010084
#define POWER_OFF 0x40018004
#define RESETS 0x40020000
#define RESETS_DONE 0x40020008
#define PIN_CONTROL(pin) (0x40028004 + 8 * (pin))
#define PAD(pin) (0x40038004 + 4 * (pin))
#define CRYSTAL_CONTROL 0x40048000
#define CRYSTAL_STATUS 0x40048004
#define CRYSTAL_DELAY 0x4004800c
#define PLL_STATUS 0x40050000
#define PLL_POWER 0x40050004
#define PLL_FEEDBACK 0x40050008
#define PLL_DIVIDERS 0x4005000c
#define UART_DATA 0x40070000
#define UART_FLAGS 0x40070018
#define UART_DIVISOR 0x40070024
#define UART_FRACTION 0x40070028
#define UART_LINE 0x4007002c
#define UART_CONTROL 0x40070030
#define MAILBOX_STATUS 0xd0000050
#define MAILBOX_OUT 0xd0000054
#define MAILBOX_IN 0xd0000058

/* Each clock has three registers. The last has one bit for each source, set once the switch has happened. */
#define DIVIDER_OF(clock) ((clock) + 4)
#define SELECTED_OF(clock) ((clock) + 8)

static void restart(uint32_t blocks) {
  REGISTER(RESETS) |= blocks;
  REGISTER(RESETS) &= ~blocks;
  await_bits(RESETS_DONE, blocks);
}

/* The clocks may be as the ROM or any earlier firmware left them, since a debugger's start does not reset them. */
static void start_clocks(void) {
  REGISTER(CLOCK_RESCUE) = 0;
  REGISTER(PERIPHERAL_CLOCK) &= ~BIT(11); /* it must have stopped before its source changes */
  REGISTER(CRYSTAL_DELAY) = 282;
  REGISTER(CRYSTAL_CONTROL) = 0x00fabaa0; /* on, for 1 to 15 MHz */
  await_bits(CRYSTAL_STATUS, BIT(31));

  /* The source changes before the divider, which may be holding back a source that is too fast without it. */
  REGISTER(SYSTEM_CLOCK) &= ~BIT(0);
  await_bits(SELECTED_OF(SYSTEM_CLOCK), BIT(0));
  set_field(REFERENCE_CLOCK, 0x3, 2);
  await_bits(SELECTED_OF(REFERENCE_CLOCK), BIT(2));
  REGISTER(DIVIDER_OF(REFERENCE_CLOCK)) = 0x10000;

  /* 12 MHz * 125 / 5 / 2 */
  restart(BIT(14));
  REGISTER(PLL_STATUS) = 1;
  REGISTER(PLL_FEEDBACK) = 125;
  REGISTER(PLL_POWER) &= ~(BIT(0) | BIT(5));
  await_bits(PLL_STATUS, BIT(31));
  REGISTER(PLL_DIVIDERS) = 5 << 16 | 2 << 12;
  REGISTER(PLL_POWER) &= ~BIT(3);
  REGISTER(SYSTEM_CLOCK) = 0;
  REGISTER(SYSTEM_CLOCK) = 1;
  await_bits(SELECTED_OF(SYSTEM_CLOCK), BIT(1));
  REGISTER(DIVIDER_OF(SYSTEM_CLOCK)) = 0x10000;

  REGISTER(PERIPHERAL_CLOCK) = 0x80;  /* the crystal, */
  REGISTER(PERIPHERAL_CLOCK) = 0x880; /* and on */
}

void board_init(void) {
  start_clocks();
  restart(BIT(6) | BIT(9) | BIT(26)); /* pins, pads, UART0 */

  const uint32_t sixty_fourths = (4 * CRYSTAL_HZ + BOARD_BAUD / 2) / BOARD_BAUD;
  REGISTER(UART_DIVISOR) = sixty_fourths / 64;
  REGISTER(UART_FRACTION) = sixty_fourths % 64;
  REGISTER(UART_LINE) = 0x70;     /* eight bits, with FIFOs */
  REGISTER(UART_CONTROL) = 0x301; /* on, transmit, receive */
  for (int pin = 0; pin < 2; ++pin) {
    REGISTER(PIN_CONTROL(pin)) = 2;
    set_field(PAD(pin), BIT(6) | BIT(7) | BIT(8), BIT(6)); /* input on, output on, not isolated */
  }

  WRITE_CSR(0x320, 0); /* mcountinhibit */
}

void board_put(uint8_t byte) {
  await_field(UART_FLAGS, BIT(5), 0);
  REGISTER(UART_DATA) = byte;
}

int board_get(void) { return REGISTER(UART_FLAGS) & BIT(4) ? -1 : (uint8_t)REGISTER(UART_DATA); }

uint64_t board_cycles(void) { return read_mcycle(); }
uint64_t board_instructions(void) { return read_minstret(); }

#if MODEL_HARTS > 1
void second_core_start(void);
void second_core_trap(void);

/* Hazard3 takes this hint as a signal to the other core. */
static void unblock(void) { __asm__ volatile("slt x0, x0, x1" : : : "memory"); }

static uint32_t receive_mail(void) {
  await_bits(MAILBOX_STATUS, BIT(0));
  return REGISTER(MAILBOX_IN);
}

/* The ROM on core 1 echoes each word of this sequence. Any other answer means starting over. */
void board_start_hart(unsigned hart, void* stack_top, void (*entry)(unsigned)) {
  (void)hart;
  REGISTER(POWER_OFF) |= BIT(24);
  await_bits(POWER_OFF, BIT(24));
  volatile uintptr_t* const stack = (uintptr_t*)stack_top - 4;
  stack[0] = (uintptr_t)entry;
  __asm__ volatile("fence" : : : "memory");
  REGISTER(POWER_OFF) &= ~BIT(24);
  receive_mail(); /* it has reached the ROM's loop */

  const uintptr_t words[] = {0, 0, 1, (uintptr_t)second_core_trap, (uintptr_t)stack, (uintptr_t)second_core_start};
  for (unsigned next = 0; next < sizeof words / sizeof *words;) {
    if (words[next] == 0) {
      while (REGISTER(MAILBOX_STATUS) & BIT(0)) receive_mail();
      unblock();
    }
    await_bits(MAILBOX_STATUS, BIT(1));
    REGISTER(MAILBOX_OUT) = words[next];
    unblock();
    next = receive_mail() == words[next] ? next + 1 : 0;
  }
}
#endif
