"""Linux namespaces, so that nothing under test can reach, or be reached from, anything but loopback.

A namespace belongs to a thread. The threads and processes that it starts afterwards inherit it.
"""

import ctypes
import fcntl
import os
import signal
import socket
import struct
import sys
from pathlib import Path

MOUNTS, HOSTNAME, USERS, NETWORK = 0x20000, 0x4000000, 0x10000000, 0x40000000
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000
_SET_PARENT_DEATH_SIGNAL, _SET_INTERFACE_FLAGS, _INTERFACE_UP = 1, 0x8914, 1

# Without root, only a process with one thread may make namespaces, and numpy would start more.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

_libc = ctypes.CDLL(None, use_errno=True) if sys.platform == "linux" else None


def _check(result, what):
    if result:
        raise OSError(ctypes.get_errno(), f"{what}: {os.strerror(ctypes.get_errno())}")


def unshare(namespaces):
    _check(_libc.unshare(namespaces), "unshare")
    if namespaces & NETWORK:
        with socket.socket() as handle:
            fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _INTERFACE_UP))
    if namespaces & MOUNTS:
        _check(_libc.mount(None, b"/", None, _RECURSIVE | _PRIVATE, None), "making mounts private")


def bind_mount(source, target):
    _check(_libc.mount(bytes(source), bytes(target), None, _BIND | _RECURSIVE, None), f"mounting {target}")


def leave_network():
    """Move this thread into a namespace with only loopback. False where the system does not allow it."""
    if not _libc:
        return False
    try:
        if (user := os.geteuid()) != 0:
            group = os.getegid()
            unshare(USERS)
            Path("/proc/self/setgroups").write_text("deny")
            Path("/proc/self/uid_map").write_text(f"0 {user} 1")
            Path("/proc/self/gid_map").write_text(f"0 {group} 1")
        unshare(NETWORK)
    except OSError:
        return False
    return True


def prepare_child(hostname):
    """Runs between fork and exec. The child is killed when the thread that started it ends."""
    if _libc:
        _libc.prctl(_SET_PARENT_DEATH_SIGNAL, int(signal.SIGKILL))
    if hostname:
        unshare(HOSTNAME)
        socket.sethostname(hostname)
