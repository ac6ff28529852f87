"""A HiFive1 Rev B in QEMU, and a pseudo-terminal that leads to its UART over a line that can be made to misbehave."""

import json
import os
import re
import select
import socket
import struct
import subprocess
import threading
import time
import tty
import zlib

BOARD = ("--board", "hifive1-revb")
HELLO, RESET, WRITE, READ, RUN, STEP = range(1, 7)
DONE, STRANGER, REFUSED, TRAPPED = range(0x80, 0x84)
PATIENCE = 60
UART_RECEIVE_CONTROL = 0x1001300C


def frame(kind, sequence, offset=0, size=0, data=None):
    """As docs/reference/formats.md describes it."""
    header = struct.pack("<BBHII", kind, 1, size if data is None else len(data), sequence, offset)
    body = header + struct.pack("<I", zlib.crc32(header))
    if data is not None:
        body += data + struct.pack("<I", zlib.crc32(header + data))
    return b"~" + body.replace(b"}", b"}]").replace(b"~", b"}^")


def unescaped(wire):
    return wire.replace(b"}^", b"~").replace(b"}]", b"}")


def break_model(elf):
    """Makes the first instruction of net_run illegal, and returns its address."""
    command = ["riscv64-unknown-elf-objdump", "--file-offsets", "--disassemble=net_run", elf]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    address, offset = re.search(r"(\w+) <net_run> \(File Offset: (\w+)\):", listing).groups()
    with open(elf, "r+b") as file:
        file.seek(int(offset, 16))
        file.write(bytes(2))
    return f"0x{address}"


class Machine:
    def __init__(self, elf):
        self.uart, uart = socket.socketpair()
        self.control, control = socket.socketpair()
        command = [
            "qemu-system-riscv32",
            "-M",
            "sifive_e,revb=true",
            "-nodefaults",
            "-display",
            "none",
            "-icount",
            "shift=0",
        ]
        command += ["-chardev", f"socket,id=uart,fd={uart.fileno()}", "-serial", "chardev:uart", "-kernel", elf]
        command += ["-chardev", f"socket,id=control,fd={control.fileno()}", "-mon", "control,mode=control"]
        with uart, control:
            self.process = subprocess.Popen(command, pass_fds=[uart.fileno(), control.fileno()])
        self.uart.settimeout(PATIENCE)
        self.control.settimeout(PATIENCE)
        self.messages = self.control.makefile()
        self.execute("qmp_capabilities")
        self.await_receiver()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        for connection in (self.messages, self.control, self.uart):
            connection.close()

    def reset(self):
        self.control.sendall(b'{"execute": "system_reset"}')
        while json.loads(self.messages.readline()).get("event") != "RESET":
            pass
        self.await_receiver()

    def execute(self, command, **arguments):
        self.control.sendall(json.dumps({"execute": command, "arguments": arguments, "id": command}).encode())
        while (message := json.loads(self.messages.readline())).get("id") != command:
            pass
        return message["return"]

    def await_receiver(self):
        """QEMU 10 notices that the firmware has switched the receiver on only when a command next wakes it."""
        deadline = time.monotonic() + PATIENCE
        read = {"command-line": f"xp /1wx {UART_RECEIVE_CONTROL:#x}"}
        while int(self.execute("human-monitor-command", **read).split()[-1], 16) & 1 == 0:
            assert time.monotonic() < deadline, "the firmware does not start"

    def receive(self):
        piece = self.uart.recv(4096)
        assert piece, "QEMU has stopped"
        return piece

    def ask(self, wire):
        """The kind and the data of the next reply."""
        self.uart.sendall(wire)
        reply = b""
        while len(body := unescaped(reply[1:])) < 20 + int.from_bytes(body[2:4], "little") or reply.endswith(b"}"):
            reply += self.receive()
        assert body[-4:] == struct.pack("<I", zlib.crc32(body[:12] + body[16:-4]))
        return body[0], body[16:-4]


class Port:
    """`to_board` and `to_host` see each piece that passes, and return what arrives in its place."""

    def __init__(self, uart, to_board=bytes, to_host=bytes):
        self.master, self.slave = os.openpty()
        tty.setraw(self.slave)
        self.path = os.ttyname(self.slave)
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self.carry, args=(uart, to_board, to_host))
        self.thread.start()

    def carry(self, uart, to_board, to_host):
        while not self.stopping.is_set():
            ready = select.select([self.master, uart], [], [], 0.05)[0]
            if uart in ready:
                os.write(self.master, to_host(uart.recv(4096)))
            if self.master in ready:
                uart.sendall(to_board(os.read(self.master, 4096)))

    def __enter__(self):
        return self.path

    def __exit__(self, *_):
        self.stopping.set()
        self.thread.join()
        os.close(self.master)
        os.close(self.slave)
