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
_MOUNT_SETATTR, _AT_RECURSIVE, _AT_WORKING_DIRECTORY, _READ_ONLY = 442, 0x8000, -100, 1
_SET_PARENT_DEATH_SIGNAL, _SET_INTERFACE_FLAGS, _INTERFACE_UP = 1, 0x8914, 1
_SET_INTERFACE_ADDRESS = 0x8916

# Put before a command. Every mount is read-only to it, as in a container with a read-only root and no volumes.
WITH_NOTHING_WRITABLE = [sys.executable, "-I", __file__]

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


def add_address(address):
    """Gives loopback a second address, for a namespace that has no other interface."""
    request = struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton(address))
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_ADDRESS, request)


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


def _run_with_nothing_writable(command):
    unshare(MOUNTS)
    attributes = struct.pack("4Q", _READ_ONLY, 0, 0, 0)
    where, size = ctypes.c_long(_AT_WORKING_DIRECTORY), ctypes.c_size_t(len(attributes))
    _check(_libc.syscall(_MOUNT_SETATTR, where, b"/", _AT_RECURSIVE, attributes, size), "making mounts read-only")
    os.execv(command[0], command)


if __name__ == "__main__":
    _run_with_nothing_writable(sys.argv[1:])
