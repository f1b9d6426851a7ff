"""operations.py SEED COUNT: two ranks take turns at random calls on the files below the directory `tree`.

Rank 0 prints what each call gave, and at last the whole tree. Wherever the ranks run, that must be the same.
"""
import errno
import fcntl
import os
import random
import stat
import struct
import sys
import zlib

from mpi4py import MPI

world = MPI.COMM_WORLD
draw = random.Random(int(sys.argv[1]))
files = {}  # this rank's descriptors, by slot


def describe(status):
    size = 0 if stat.S_ISDIR(status.st_mode) else status.st_size
    return oct(status.st_mode), status.st_nlink, size


def reopen(slot, path, flags):
    close(slot)
    files[slot] = os.open(path, flags, 0o666)


def close(slot):
    if slot in files:
        # The head hears of a close a moment after it has returned.
        fcntl.flock(files[slot], fcntl.LOCK_UN)
        os.close(files.pop(slot))


def test_lock(fd, start, size):
    asked = struct.pack("hhqqi", fcntl.F_WRLCK, 0, start, size, 0)
    return struct.unpack("hhqqi", fcntl.fcntl(fd, fcntl.F_GETLK, asked))[0] == fcntl.F_UNLCK


def set_time(path, seconds):
    os.utime(path, (seconds, seconds), follow_symlinks=False)
    return os.lstat(path).st_mtime


def choose():
    """Both ranks draw the same numbers, and one of them makes the call."""
    path, other = ("/".join(draw.choices("abc", k=draw.choice((1, 1, 2, 2, 3)))) for _ in range(2))
    opened = draw.choice((path, "f", "f", "g"))
    path = draw.choice((path,) * 9 + ("g",))
    slot, at, size = draw.randrange(3), draw.choice((0, 10, 4090, 300000)), draw.choice((1, 100, 5000, 600000))
    data, mode = draw.randbytes(1) * size, draw.choice((0o700, 0o755, 0o777))
    flags = os.O_RDWR | draw.choice((0, os.O_CREAT, os.O_CREAT, os.O_CREAT | os.O_EXCL, os.O_TRUNC, os.O_APPEND))
    lock = draw.choice((fcntl.LOCK_SH, fcntl.LOCK_EX)) | fcntl.LOCK_NB
    calls = {
        "open": lambda: reopen(slot, opened, flags),
        "open again": lambda: reopen(slot, opened, flags),
        "close": lambda: close(slot),
        "write": lambda: os.pwrite(files[slot], data, at),
        "read": lambda: zlib.crc32(os.pread(files[slot], size, at)),
        "end": lambda: os.lseek(files[slot], 0, os.SEEK_END),
        "ftruncate": lambda: os.ftruncate(files[slot], at),
        "allocate": lambda: os.posix_fallocate(files[slot], at, size),
        "fstat": lambda: describe(os.fstat(files[slot])),
        "fsync": lambda: os.fsync(files[slot]),
        "lock": lambda: fcntl.lockf(files[slot], lock, size, at),
        "unlock": lambda: fcntl.lockf(files[slot], fcntl.LOCK_UN, size, at),
        "test lock": lambda: test_lock(files[slot], at, size),
        "flock": lambda: fcntl.flock(files[slot], lock),
        "stat": lambda: describe(os.stat(path)),
        "access": lambda: os.access(path, os.X_OK),
        "truncate": lambda: os.truncate(path, at),
        "chmod": lambda: os.chmod(path, mode),
        "utime": lambda: set_time(path, at),
        "mkdir": lambda: os.mkdir(path),
        "rmdir": lambda: os.rmdir(path),
        "unlink": lambda: os.unlink(path),
        "rename": lambda: os.rename(path, other),
        "link": lambda: os.link(path, other, follow_symlinks=False),
        "symlink": lambda: os.symlink(other, path),
        "readlink": lambda: os.readlink(path),
        "list": lambda: sorted(os.listdir(path)),
    }
    name = draw.choice(list(calls))
    return f"{name} {slot} {path} {other} {opened}", calls[name]


os.makedirs("tree", exist_ok=True)
os.chdir("tree")
for _ in range(int(sys.argv[2])):
    rank, (what, call), result = draw.randrange(2), choose(), None
    if rank == world.rank:
        try:
            result = call()
        except KeyError:
            result = "not open"
        except OSError as error:
            result = errno.errorcode[error.errno]
    result = world.allgather(result)[rank]
    if world.rank == 0:
        print(rank, what, result)
if world.rank == 0:
    for directory, directories, names in sorted(os.walk(".")):
        for name in sorted(directories + names):
            print(directory, name, describe(os.lstat(os.path.join(directory, name))))
