"""`terminal.py COMMAND...` runs `onehost sandbox shell` on a terminal, and types to it as a person would."""

import os
import pty
import sys
import termios


def expect(terminal: int, text: bytes) -> None:
    shown = b""
    while text not in shown:
        try:
            shown += os.read(terminal, 4096)
        except OSError:
            sys.exit(f"expected {text!r}, and got {shown!r}")


def is_raw(terminal: int) -> bool:
    return not termios.tcgetattr(terminal)[3] & termios.ICANON


def main() -> None:
    child, terminal = pty.fork()
    if child == 0:
        termios.tcsetwinsize(0, (30, 100))
        os.execv(sys.argv[1], sys.argv[1:])
    expect(terminal, b"$ ")
    assert is_raw(terminal)
    os.write(terminal, b"stty size\r")
    expect(terminal, b"30 100")
    termios.tcsetwinsize(terminal, (40, 120))
    wait = 'until [ "$(stty size)" = "40 120" ]; do sleep 1; done'
    os.write(terminal, f"{wait}; sh -c 'echo $((6 * 7))!; exec sleep 600'\r".encode())
    expect(terminal, b"42!")
    os.write(terminal, b"\x03")
    expect(terminal, b"$ ")
    os.write(terminal, b"exit\r")
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 130
    assert not is_raw(terminal)


main()
