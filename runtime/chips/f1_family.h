/* The clock controller and the UART that GD32VF103 and CH32V chips share. Gives a board its board_put and board_get. */
#ifndef ONNX2RV_F1_FAMILY_H
#define ONNX2RV_F1_FAMILY_H

#include "chips/registers.h"
#include "link/uart_board.h"
#include "model.h"

#define CLOCK_CONTROL 0x40021000
#define CLOCK_CONFIGURATION 0x40021004
#define PERIPHERAL_ENABLE 0x40021018
#define USART_STATUS 0x40013800
#define USART_DATA 0x40013804
#define USART_DIVISOR 0x40013808
#define USART_CONTROL 0x4001380c

/* A boot loader or a debugger may leave the PLL running, and its settings cannot be changed until it has stopped. */
static inline void return_to_internal_oscillator(void) {
  REGISTER(CLOCK_CONTROL) |= BIT(0);
  await_bits(CLOCK_CONTROL, BIT(1));
  set_field(CLOCK_CONFIGURATION, 0x3, 0);
  await_field(CLOCK_CONFIGURATION, 0xc, 0);
  REGISTER(CLOCK_CONTROL) &= ~(BIT(16) | BIT(19) | BIT(24)); /* the crystal, its monitor, the PLL */
  await_field(CLOCK_CONTROL, BIT(25), 0);
}

static inline void switch_to_pll(void) {
  REGISTER(CLOCK_CONTROL) |= BIT(24);
  await_bits(CLOCK_CONTROL, BIT(25));
  set_field(CLOCK_CONFIGURATION, 0x3, 0x2);
  await_field(CLOCK_CONFIGURATION, 0xc, 0x8);
}

/* `pins` configures eight pins, four bits each. The transmit pin's field starts at `shift`; the receive pin's is next.
 */
static inline void start_usart(uint32_t clocks, uintptr_t pins, int shift) {
  const uint32_t alternate_output = 0xb;
  const uint32_t floating_input = 0x4;
  REGISTER(PERIPHERAL_ENABLE) |= clocks;
  set_field(pins, 0xffu << shift, (floating_input << 4 | alternate_output) << shift);
  REGISTER(USART_DIVISOR) = (BOARD_CLOCK_HZ + BOARD_BAUD / 2) / BOARD_BAUD;
  REGISTER(USART_CONTROL) = BIT(13) | BIT(3) | BIT(2); /* on, transmit, receive */
}

void board_put(uint8_t byte) { /* NOLINT(misc-definitions-in-headers): a firmware is one translation unit */
  await_bits(USART_STATUS, BIT(7));
  REGISTER(USART_DATA) = byte;
}

int board_get(void) { /* NOLINT(misc-definitions-in-headers) */
  return REGISTER(USART_STATUS) & BIT(5) ? (uint8_t)REGISTER(USART_DATA) : -1;
}

#endif
