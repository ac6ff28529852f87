"""Runs a board's flash image from its reset address in Unicorn, with that chip's memory map and a few of its registers.

The facts here are the chips' own, and are not read from the board files that they check. An access outside the map, a
misaligned one, a store to flash, a CSR that the chip lacks, and a UART that is used before it is set up all fail. So
do clocks that change in an unsafe order, code in flash that sets the flash up, and code in RAM before a fence.i.
"""

import ctypes
import os
import re
import select
import threading
import tty
from collections import defaultdict

import unicorn
from unicorn import riscv_const as riscv

WORD = 0xFFFFFFFF
FENCE_I = bytes.fromhex("0f100000")
RETURN = bytes.fromhex("67800000")


def signed(value, bits=32):
    value &= (1 << bits) - 1
    return value - (value >> (bits - 1) << bits)


def bit_manipulation(word, a, b):
    """The result of a Zba or Zbb instruction, which Unicorn lacks; None for any other."""
    opcode, function, high, field = word & 0x7F, word >> 12 & 7, word >> 25, word >> 20 & 31
    rotated = lambda count: a >> count % 32 | a << 32 - count % 32  # noqa: E731
    if opcode == 0x33:
        return {
            (0x10, 2): (a << 1) + b,
            (0x10, 4): (a << 2) + b,
            (0x10, 6): (a << 3) + b,
            (0x20, 4): ~(a ^ b),
            (0x20, 6): a | ~b,
            (0x20, 7): a & ~b,
            (0x05, 4): min(a, b, key=signed),
            (0x05, 5): min(a, b),
            (0x05, 6): max(a, b, key=signed),
            (0x05, 7): max(a, b),
            (0x04, 4): a & 0xFFFF,
            (0x30, 1): rotated(-b),
            (0x30, 5): rotated(b),
        }.get((high, function))
    if (opcode, high, function) == (0x13, 0x30, 1):
        return {0: 32 - a.bit_length(), 4: signed(a, 8), 5: signed(a, 16)}.get(field)
    return rotated(field) if (opcode, high, function) == (0x13, 0x30, 5) else None


class Chip:
    """Registers hold what was written to them. A subclass says how the others read, and what must have been set."""

    flash_windows = ()  # (address, whether it can be executed)
    flash_bytes = 0
    ram = (0x20000000, 0)
    ram_code_window = None  # if the RAM is executed at another address
    peripherals = ()  # of 4 KiB each
    own_csrs = ()
    has_bit_manipulation = False
    uart_data = 0
    at_reset = ()  # pairs of a register and its value
    left_running = ()  # what a boot loader or another firmware may have made of them

    def __init__(self, image, warm=False, entry=None):
        """`entry` is where a debugger starts the image, in place of the chip's ROM."""
        assert len(image) <= self.flash_bytes
        self.image = image
        self.entry = entry
        self.registers = defaultdict(int, [*self.at_reset, *(self.left_running if warm else ())])
        self.runs_from_flash = True
        self.flash_loads = 0
        self.unfenced_words = set()
        self.csrs = {}
        self.received = b""
        self.ticks = 0
        self.problem = None
        self.stopping = False
        self.line, self.terminal = os.openpty()
        tty.setraw(self.terminal)
        self.port = os.ttyname(self.terminal)

        self.memory = ctypes.create_string_buffer(b"\xa7" * self.ram[1], max(self.ram[1], 4096))
        self.core = self.new_core()

    def new_core(self):
        core = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
        for address, executable in self.flash_windows:
            core.mem_map(address, self.flash_bytes, unicorn.UC_PROT_READ | (unicorn.UC_PROT_EXEC if executable else 0))
            core.mem_write(address, self.image)
            for fence in re.finditer(FENCE_I, self.image):
                core.hook_add(unicorn.UC_HOOK_CODE, self.on_fence, None, *[address + fence.start()] * 2)
        if self.ram_code_window:
            core.mem_map_ptr(self.ram[0], len(self.memory), unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE, self.memory)
        core.mem_map_ptr(self.ram_code_window or self.ram[0], len(self.memory), unicorn.UC_PROT_ALL, self.memory)
        for base in self.peripherals:
            core.mmio_map(base, 4096, self.on_read, base, self.on_write, base)
        core.hook_add(unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE, self.on_access)
        core.hook_add(unicorn.UC_HOOK_BLOCK, self.on_block)
        core.hook_add(unicorn.UC_HOOK_INTR, self.on_exception)
        return core

    def __enter__(self):
        self.thread = threading.Thread(target=self.run, args=[self.core, self.entry or self.reset_address()])
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.stopping = True
        self.thread.join()
        os.close(self.line)
        os.close(self.terminal)
        assert self.problem is None, self.problem

    def run(self, core, address):
        try:
            core.emu_start(address, WORD)
        except Exception as error:
            self.fail(repr(error))

    def fail(self, problem):
        self.problem = self.problem or f"{problem} near pc {self.core.reg_read(riscv.UC_RISCV_REG_PC):#x}"
        self.core.emu_stop()

    def on_access(self, core, access, address, size, value, data):
        if address % size:
            self.fail(f"a misaligned access of {size} bytes at {address:#x}")
        if 0 <= address - sum(self.ram) < 4096:
            self.fail(f"an access past the end of RAM, at {address:#x}")
        if access == unicorn.UC_MEM_WRITE:
            self.unfenced_words.add((address - self.ram[0]) // 4)
        elif self.is_flash(address):
            self.flash_loads += 1
            self.check_flash_is_readable()
        if self.stopping:
            core.emu_stop()

    def on_fence(self, *_):
        self.unfenced_words.clear()

    def on_block(self, core, address, size, data):
        self.runs_from_flash = self.is_flash(address)
        if self.runs_from_flash:
            self.check_flash_is_readable()
        elif (address - (self.ram_code_window or self.ram[0])) // 4 in self.unfenced_words:
            self.fail("code in RAM runs before a fence.i")

    def is_flash(self, address):
        return any(0 <= address - start < self.flash_bytes for start, _ in self.flash_windows)

    def check_flash_is_readable(self):
        pass

    def require(self, condition, problem):
        if not condition:
            self.fail(problem)

    def on_exception(self, core, cause, data):
        address = core.reg_read(riscv.UC_RISCV_REG_PC) - 4
        word = int.from_bytes(core.mem_read(address, 4), "little")
        a, b = (core.reg_read(riscv.UC_RISCV_REG_X0 + (word >> shift & 31)) for shift in (15, 20))
        result = bit_manipulation(word, a, b) if self.has_bit_manipulation else None
        if word & 0x7F == 0x73 and word >> 20 in self.own_csrs:
            result = self.tick()
            if word >> 12 & 7 == 1:
                self.csrs[word >> 20] = a
        if cause != 2 or result is None:
            self.fail(f"exception {cause} at the instruction {word:#010x}")
        elif word >> 7 & 31:
            core.reg_write(riscv.UC_RISCV_REG_X0 + (word >> 7 & 31), result & WORD)

    def on_read(self, core, offset, size, base):
        if base + offset != self.uart_data:
            return self.read(base + offset)
        self.check_set_up()
        byte, self.received = self.received[:1], self.received[1:]
        return int.from_bytes(byte, "little")

    def on_write(self, core, offset, size, value, base):
        if base + offset != self.uart_data:
            return self.write(base + offset, value)
        self.check_set_up()
        os.write(self.line, bytes([value & 0xFF]))

    def has_received(self):
        if not self.received and select.select([self.line], [], [], 0.0005)[0]:
            self.received = os.read(self.line, 4096)
        return bool(self.received)

    def tick(self):
        self.ticks += 1000
        return self.ticks

    def read(self, address):
        return self.registers[address]

    def write(self, address, value):
        self.registers[address] = value

    def reset_address(self):
        return self.flash_windows[0][0]

    def check_set_up(self):
        assert abs(self.baud() / 115200 - 1) < 0.01

    def field(self, address, high, low):
        return self.registers[address] >> low & (1 << high - low + 1) - 1

    def changes(self, address, value, mask):
        return (self.registers[address] ^ value) & mask != 0


class HiFive1(Chip):
    """QEMU's machine for this board has neither its clocks nor its flash controller."""

    flash_windows = ((0x20010000, True),)
    flash_bytes = 4032 << 10
    ram = (0x80000000, 16 << 10)
    peripherals = (0x0200B000, 0x10000000, 0x10008000, 0x10012000, 0x10013000, 0x10014000)
    uart_data = 0x10013000
    PLL, FLASH_DIVIDER, FLASH_MAPPED, FLASH_FORMAT = 0x10008008, 0x10014000, 0x10014060, 0x10014064
    at_reset = ((PLL, 0x60DF1), (0x1000800C, 0x100), (FLASH_DIVIDER, 3), (FLASH_MAPPED, 1), (FLASH_FORMAT, 0x30007))
    # The PLL makes 64 MHz, and the flash gets half of that.
    left_running = ((PLL, 0x30DF1), (FLASH_DIVIDER, 0))
    pll_started = 0

    def on_read(self, core, offset, size, base):
        if base + offset == 0x10013004:
            return super().on_read(core, 0, size, base) if self.has_received() else 1 << 31
        return self.read(base + offset)

    def read(self, address):
        if address == 0x0200BFF8:
            return self.tick() // 1000
        # An oscillator is ready once it is on. The PLL's lock bit is set even while it cannot be trusted.
        ready = address == self.PLL or (address in (0x10008000, 0x10008004) and self.field(address, 30, 30))
        return self.registers[address] | ready << 31

    def write(self, address, value):
        if address == self.PLL and self.changes(address, value, 0x60FF7):
            self.require(not self.field(address, 16, 16), "the PLL changes while the core runs from it")
            self.pll_started = self.ticks
        if address == self.PLL and value & 0x50000 == 0x10000:
            self.require(self.ticks - self.pll_started > 5000, "the PLL has had under 100 microseconds to lock")
        if address in (self.FLASH_MAPPED, self.FLASH_FORMAT):
            self.require(not self.runs_from_flash, "code in flash changes how the flash is read")
        super().write(address, value & 0x7FFFFFFF)

    def check_flash_is_readable(self):
        self.require(self.registers[self.FLASH_MAPPED], "the flash is read while it is not mapped")
        self.require(self.clock() / self.flash_period() <= 50e6, "the flash's clock is too fast")

    def clock(self):
        if not self.field(self.PLL, 16, 16):
            return 13.8e6
        assert (self.field(self.PLL, 17, 17), self.registers[0x1000800C]) == (1, 0x100)
        if self.field(self.PLL, 18, 18):
            return 16e6
        reference = 16e6 / (self.field(self.PLL, 2, 0) + 1)
        oscillator = reference * 2 * (self.field(self.PLL, 9, 4) + 1)
        assert 6e6 <= reference <= 12e6 and 384e6 <= oscillator <= 768e6 and self.field(self.PLL, 11, 10)
        return oscillator / 2 ** self.field(self.PLL, 11, 10)

    def flash_period(self):
        return 2 * (self.registers[self.FLASH_DIVIDER] + 1)

    def flash_cycles(self, size):
        """The core's cycles for the bits that a read of `size` bytes at a new address puts on the wires."""
        command, address, data = (1 << self.field(self.FLASH_FORMAT, low + 1, low) for low in (8, 10, 12))
        idle = self.field(self.FLASH_FORMAT, 7, 4)
        assert (self.field(self.FLASH_FORMAT, 3, 0), self.field(self.FLASH_FORMAT, 31, 24), command) == (7, 0, 1)
        assert (address, idle, data) == {0x03: (1, 0, 1), 0xBB: (2, 4, 2)}[self.field(self.FLASH_FORMAT, 23, 16)]
        return (8 + 24 // address + idle + 8 * size // data) * self.flash_period()

    def baud(self):
        assert (self.field(0x10012038, 17, 16), self.field(0x1001203C, 17, 16)) == (3, 0)
        assert self.registers[0x10013008] == self.registers[0x1001300C] == 1
        return self.clock() / (self.field(0x10013018, 15, 0) + 1)


class Esp32C3(Chip):
    """The ROM's routines are stand-ins that note what they were asked."""

    flash_windows = ((0x42000000, True), (0x3C000000, False))
    flash_bytes = 4 << 20
    ram = (0x3FC80000, 384 << 10)
    ram_code_window = 0x40380000
    peripherals = (0x60000000, 0x60003000, 0x60008000, 0x6000E000, 0x6001F000, 0x600C0000)
    own_csrs = (0x7E0, 0x7E1, 0x7E2)
    uart_data = 0x60000000
    # For each watchdog's register: its lock, and the key to that.
    locks = {
        0x60008090: (0x600080A8, 0x50D83AA1),
        0x600080AC: (0x600080B0, 0x8F1D312A),
        0x6001F048: (0x6001F064, 0x50D83AA1),
    }
    # The watchdogs run, the core has half of the crystal, and the PLL is held off.
    at_reset = (
        (0x60008090, 0x80001000),
        (0x6001F048, 1 << 31 | 1 << 14),
        (0x600C0058, 1),
        (0x60008000, 0x540),
        (0x6000E040, 1 << 2),
        (0x6000E044, 0x3FF00),
    )
    # The core has 80 MHz from a PLL at 320.
    left_running = ((0x600C0058, 1 << 10), (0x60008000, 0), (0x6000E040, 1 << 3), (0x6000E044, 0x1FF00))
    flash_mode, flash_divider = 5, 4  # single-bit reads at 20 MHz, as direct boot leaves them
    cache_is_suspended = False

    def new_core(self):
        self.pll = defaultdict(lambda: 0xFF)
        core = super().new_core()
        core.mem_map(0x40000000, 8192, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        for address, routine in {
            0x40000150: self.set_flash_divider,
            0x40000154: self.set_flash_mode,
            0x40000524: self.suspend_cache,
            0x40000528: self.resume_cache,
            0x4000195C: lambda block, host, index, value, *_: self.write_pll(block, host, index, 7, 0, value),
            0x40001960: self.write_pll,
        }.items():
            core.mem_write(address, RETURN)
            core.hook_add(unicorn.UC_HOOK_CODE, self.on_rom_call, routine, address, address)
        return core

    def on_rom_call(self, core, address, size, routine):
        rom_data = self.memory[0x3FCDE710 - self.ram[0] :]
        self.require(set(rom_data) == {0xA7}, "the ROM is called after its data has been overwritten")
        result = routine(*(core.reg_read(riscv.UC_RISCV_REG_A0 + index) for index in range(6)))
        for register in [5, 6, 7, *range(11, 18), *range(28, 32)]:
            core.reg_write(riscv.UC_RISCV_REG_X0 + register, 0xDEAD)
        core.reg_write(riscv.UC_RISCV_REG_A0, result or 0)

    def set_flash_divider(self, divider, controller, *_):
        self.require(self.cache_is_suspended and controller == 0, "the flash's clock changes under the cache")
        self.flash_divider = divider

    def set_flash_mode(self, mode, *_):
        self.require(self.cache_is_suspended, "the flash's mode changes under the cache")
        self.flash_mode = mode

    def suspend_cache(self, *_):
        self.cache_is_suspended = True
        return 4

    def resume_cache(self, preloading, *_):
        self.cache_is_suspended = preloading != 4

    def write_pll(self, block, host, index, high, low, value):
        self.require((block, host, self.field(0x6000E044, 17, 17)) == (0x66, 0, 0), "the PLL's bus is not addressed")
        self.require(self.pll_is_on(), "the PLL is set while it is off, or cannot calibrate")
        self.require(self.field(0x600C0058, 11, 10) == 0, "the PLL changes while the core runs from it")
        self.pll[index] = self.pll[index] & ~((2 << high) - (1 << low)) | value << low

    def pll_is_on(self):
        return self.registers[0x60008000] & 0x540 == 0 and self.field(0x6000E040, 3, 2) == 2

    def check_flash_is_readable(self):
        self.require(not self.cache_is_suspended, "the flash is read while the cache is suspended")

    def flash_cycles(self, size):
        """The core's cycles for the bits that a read of `size` bytes at a new address puts on the wires."""
        clocks = {5: 8 + 24 + 8 * size, 2: 8 + 12 + 4 + 4 * size}[self.flash_mode]
        return clocks * self.flash_divider * self.clock() / min(self.clock(), 80e6)

    def reset_address(self):
        assert self.image[:8] == (0xAEDB041D).to_bytes(4, "little") * 2
        os.write(self.line, b"ESP-ROM:esp32c3-api1-20210207\r\nrst:0x1 (POWERON),boot:0xc (SPI_FAST_FLASH_BOOT)\r\n")
        return 0x42000008

    def read(self, address):
        return int(self.has_received()) if address == 0x6000001C else super().read(address)

    def write(self, address, value):
        if address == 0x600C0058 and value >> 10 & 3 == 1 and self.changes(address, value, 3 << 10):
            for_480_mhz = {2: 0x50, 3: 8, 4: 0x6B, 5: 0x88, 6: 0x63, 9: 0xFE}
            is_ready = self.pll_is_on() and self.pll == for_480_mhz and self.field(0x600C0008, 2, 2)
            self.require(is_ready, "the core moves to a PLL that has not been set up")
        lock, key = self.locks.get(address, (None, 0))
        if self.registers[lock] == key:
            super().write(address, value)

    def clock(self):
        assert (self.registers[0x60008090], self.registers[0x600080AC], self.registers[0x6001F048]) == (
            0,
            1 << 31,
            1 << 22,
        )
        assert self.csrs == {0x7E0: 1, 0x7E1: 1}
        assert self.field(0x600C0058, 9, 0) == 0
        return (80e6, 160e6)[self.field(0x600C0008, 1, 0)] if self.field(0x600C0058, 11, 10) == 1 else 40e6

    def baud(self):
        assert self.field(0x60000078, 21, 0) == 3 << 20
        return 40e6 / (self.field(0x60000014, 11, 0) + self.field(0x60000014, 23, 20) / 16)


class Pico2(Chip):
    flash_windows = ((0x10000000, True),)
    flash_bytes = 4 << 20
    ram = (0x20000000, 520 << 10)
    peripherals = (0x40010000, 0x40020000, 0x40028000, 0x40038000, 0x40048000, 0x40050000, 0x40070000)
    own_csrs = (0x320,)
    has_bit_manipulation = True
    uart_data = 0x40070000
    REFERENCE, REFERENCE_DIVIDER, SYSTEM, PERIPHERAL = 0x40010030, 0x40010034, 0x4001003C, 0x40010048
    # The ROM may leave the core on a ring oscillator of about 48 MHz, and the reference clock on a quarter of that.
    at_reset = (
        (0x40020000, 0x1FFFFFFF),
        (0x40050004, 0x2D),
        (0x40038004, 0x116),
        (0x40038008, 0x116),
        (REFERENCE_DIVIDER, 0x40000),
        (SYSTEM, 0x41),
    )
    # As the Pico SDK leaves them: the core runs from the PLL, and the peripherals from the core's clock.
    left_running = (
        (0x40020000, 0),
        (0x40048000, 0xFABAA0),
        (0x40050004, 4),
        (REFERENCE, 2),
        (REFERENCE_DIVIDER, 0x10000),
        (SYSTEM, 1),
        (PERIPHERAL, 0x800),
    )
    rom_has_run = False

    def new_core(self):
        core = super().new_core()
        core.mem_map(0x7000, 4096, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        core.mem_write(0x7DFC, RETURN)
        core.hook_add(unicorn.UC_HOOK_CODE, self.on_rom_entry, None, 0x7DFC, 0x7DFC)
        return core

    def on_rom_entry(self, core, *_):
        self.require(not self.rom_has_run, "the ROM is started over and over")
        core.reg_write(riscv.UC_RISCV_REG_RA, self.reset_address())

    def flash_cycles(self, size):
        """The ROM chooses quad I/O at a third of the core's clock. Writing the flash leaves one bit at a twelfth."""
        return 3 * (8 + 6 + 2 + 4 + 2 * size) if self.rom_has_run else 12 * (8 + 24 + 8 * size)

    def write(self, address, value):
        is_running = {self.SYSTEM: self.field(address, 0, 0), self.PERIPHERAL: self.field(address, 11, 11)}
        if is_running.get(address):
            self.require(not self.changes(address, value, 0xE0), "a running clock's auxiliary source changes")
        if address == 0x40020000 and value >> 14 & 1:
            self.require(self.registers[self.SYSTEM] != 1, "the PLL is reset while the core runs from it")
        super().write(address, value)
        source = {0: 48e6, 2: 12e6}[self.field(self.REFERENCE, 1, 0)]
        self.require(source / self.field(self.REFERENCE_DIVIDER, 23, 16) <= 12e6, "the reference clock is too fast")

    def reset_address(self):
        block = b"".join(word.to_bytes(4, "little") for word in (0xFFFFDED3, 0x11010142, 0x1FF, 0, 0xAB123579))
        assert self.image.index(block) in range(0, 4096, 4)
        self.rom_has_run = True
        return 0x10000000

    def read(self, address):
        if address == 0x40070018:
            return 0 if self.has_received() else 1 << 4
        return {
            0x40048004: (self.registers[0x40048000] == 0xFABAA0) << 31,
            0x40010038: 1 << self.field(0x40010030, 1, 0),
            0x40010044: 1 << self.field(0x4001003C, 0, 0),
            0x40020008: ~self.registers[0x40020000] & WORD,
            0x40050000: (self.registers[0x40050004] & 0x21 == 0) << 31,
        }.get(address, self.registers[address])

    def clock(self):
        assert (self.registers[0x4001003C], self.registers[0x40050004] & 0x29) == (1, 0)
        dividers = self.field(0x40050000, 5, 0) * self.field(0x4005000C, 18, 16) * self.field(0x4005000C, 14, 12)
        return 12e6 * self.registers[0x40050008] / dividers

    def baud(self):
        assert self.registers[0x40020000] & (1 << 6 | 1 << 9 | 1 << 26) == 0
        assert [self.registers[address] for address in (0x40010048, 0x4007002C, 0x40070030)] == [0x880, 0x70, 0x301]
        assert self.registers[0x40028004] == self.registers[0x4002800C] == 2
        assert self.field(0x40038004, 8, 6) == self.field(0x40038008, 8, 6) == 1
        return 12e6 / 16 / (self.registers[0x40070024] + self.registers[0x40070028] / 64)


class TwoCorePico2(Pico2):
    """Core 1 shares the RAM, and runs on a thread of its own once its ROM has been sent the right words."""

    peripherals = (*Pico2.peripherals, 0x40018000, 0xD0000000)

    def __init__(self, image):
        super().__init__(image)
        self.mailbox = [0xDEAD]  # left by whatever ran before
        self.heard = []
        self.second = None
        self.second_stores = 0

    def __exit__(self, *details):
        self.stopping = True
        if self.second:
            self.second.join()
        super().__exit__(*details)

    def read(self, address):
        if address == 0xD0000050:
            return 2 | bool(self.mailbox)
        return self.mailbox.pop(0) if address == 0xD0000058 else super().read(address)

    def write(self, address, value):
        if address == 0x40018004 and self.field(address, 24, 24) and not value >> 24 & 1:
            self.mailbox.append(0)
        if address == 0xD0000054:
            assert not self.field(0x40018004, 24, 24)
            self.mailbox.append(value)
            self.heard.append(value)
            if self.heard[-6:-3] == [0, 0, 1]:
                self.launch(*self.heard[-3:])
        super().write(address, value)

    def launch(self, trap, stack, entry):
        assert all([trap, stack, entry])
        assert (trap % 4, stack % 16, self.second) == (0, 0, None)
        core = self.new_core()
        core.reg_write(riscv.UC_RISCV_REG_SP, stack)
        core.hook_add(unicorn.UC_HOOK_MEM_WRITE, self.on_second_store)
        self.second = threading.Thread(target=self.run, args=[core, entry])
        self.second.start()

    def on_second_store(self, *_):
        self.second_stores += 1


class F1Family(Chip):
    uart_data = 0x40013804
    uart_clocks = 0x4004
    uart_pins = (0x40010804, 11, 4)
    at_reset = ((0x40021000, 1),)
    # The core runs from the PLL, which multiplies the crystal for a boot loader, and the internal oscillator is off.
    left_running = ((0x40021000, 1 << 24 | 1 << 16), (0x40021004, 0x690402))

    def write(self, address, value):
        if address == 0x40021000:
            is_in_use = self.field(0x40021004, 1, 0) == 2
            self.require(value >> 24 & 1 or not is_in_use, "the PLL stops while the core runs from it")
        if address == 0x40021004:
            is_on = self.field(0x40021000, 24, 24)
            self.require(not (is_on and self.changes(address, value, 0x203F0000)), "the PLL changes while it runs")
            self.require(value & 3 or self.field(0x40021000, 0, 0), "the core moves to an oscillator that is off")
        super().write(address, value)

    def read(self, address):
        value = self.registers[address]
        if address == 0x40013800:
            return 0xC0 | self.has_received() << 5
        if address == 0xE000F008:
            return self.tick() if self.registers[0xE000F000] == 5 else 0
        ready = {0x40021000: (1 << 25 | 2, value << 1), 0x40021004: (0xC, value << 2)}
        mask, bits = ready.get(address, (0, 0))
        return value & ~mask | bits & mask

    def baud(self):
        assert self.registers[0x40021018] & self.uart_clocks == self.uart_clocks
        assert (self.field(*self.uart_pins), self.registers[0x4001380C]) == (0x4B, 0x200C)
        assert (self.field(0x40021000, 24, 24), self.field(0x40021004, 1, 0), self.field(0x40021004, 7, 4)) == (1, 2, 0)
        return self.clock() / self.registers[0x40013808]


class LonganNano(F1Family):
    flash_windows = ((0, True), (0x08000000, True))
    flash_bytes = 128 << 10
    ram = (0x20000000, 32 << 10)
    peripherals = (0x40010000, 0x40013000, 0x40021000)
    own_csrs = (0x320,)

    def clock(self):
        assert self.field(0x40021004, 16, 16) == 0  # the PLL takes the internal oscillator
        return 4e6 * (self.field(0x40021004, 21, 18) + (17 if self.field(0x40021004, 29, 29) else 2))


class Ch32V307(F1Family):
    flash_windows = ((0, True), (0x08000000, True))
    flash_bytes = 128 << 10
    ram = (0x20000000, 32 << 10)
    peripherals = (0x40010000, 0x40013000, 0x40021000, 0x40023000, 0xE000F000)
    own_csrs = (0xBC0,)

    def clock(self):
        assert self.field(0x40021004, 21, 16) == 0  # which multiplies by 18
        return 18 * (8e6 if self.field(0x40023800, 4, 4) else 4e6)


class Ch32V003(F1Family):
    flash_windows = ((0, True), (0x08000000, True))
    flash_bytes = 16 << 10
    ram = (0x20000000, 2 << 10)
    peripherals = (0x40011000, 0x40013000, 0x40021000, 0x40022000, 0xE000F000)
    uart_clocks = 0x4020
    uart_pins = (0x40011400, 27, 20)

    def clock(self):
        assert self.registers[0x40022000] == 1
        return 48e6


CHIPS = {
    "hifive1-revb": HiFive1,
    "esp32c3": Esp32C3,
    "pico2": Pico2,
    "longan-nano": LonganNano,
    "ch32v307": Ch32V307,
    "ch32v003": Ch32V003,
}
