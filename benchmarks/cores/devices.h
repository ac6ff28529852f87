/* The words through which program.c talks to harness.cpp. VexRiscv caches nothing at these addresses. */
#pragma once

#define DEVICE_START 0x80000000U  /* Any store starts the count. */
#define DEVICE_STOP 0x80000004U   /* It takes the status of the run, and stops the count. */
#define DEVICE_OUTPUT 0x80000008U /* It takes the next byte of the output. */
#define DEVICE_EXIT 0x8000000cU   /* Any store ends the simulation. */
#define DEVICE_TRAP 0x80000010U   /* It takes the address of an instruction that trapped. */
