/* Runs a model of one input and one output once, on a core's Verilog. real_cores.py writes input.inc. */
#include <stdint.h>
#include <string.h>

#include "devices.h"
#include "net.h"

static const uint8_t input[NET_INPUT_0_BYTES] = {
#include "input.inc"
};
static uint8_t arena[NET_ARENA_SIZE] __attribute__((aligned(NET_ARENA_ALIGN)));

static void tell(uintptr_t device, uint32_t value) { *(volatile uint32_t*)device = value; }

/* Ibex ignores the low byte of mtvec. */
__attribute__((aligned(256))) static void trap(void) {
  uint32_t address = 0;
  __asm__ volatile("csrr %0, mepc" : "=r"(address));
  tell(DEVICE_TRAP, address);
}

int main(void) {
  __asm__ volatile("csrw mtvec, %0" : : "r"(trap));
  net_reset(arena);
  memcpy(net_input_0(arena), input, sizeof input);

  tell(DEVICE_START, 0);
  tell(DEVICE_STOP, net_run(arena));

  const uint8_t* output = (const uint8_t*)net_output_0(arena);
  for (size_t index = 0; index < NET_OUTPUT_0_BYTES; ++index) tell(DEVICE_OUTPUT, output[index]);
  tell(DEVICE_EXIT, 0);
  for (;;) {
  }
}

/* The harness loads the data and clears the rest of its memory, so only the stack is left to set up. */
__attribute__((naked, section(".text.start"))) void start(void) { __asm__("la sp, stack_top\n tail main"); }
