"""A script sees its own writes, and the user's files stay as they were.

Whatever it creates, changes or deletes goes to a shadow of the file tree, in scratch space.
"""

from __future__ import annotations

import builtins
import errno
import io
import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

from linbench.ports.recording.patching import after_import, wrap

NOT_FILES = ("/dev/", "/proc/", "/sys/")
WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
READERS = ("stat", "lstat", "access", "readlink", "listxattr", "getxattr")
CHANGERS = ("chmod", "chown", "utime", "truncate", "setxattr")


class Shadow:
    def __init__(self, scratch: str) -> None:
        self.scratch = os.path.realpath(scratch) + os.sep
        self.root = os.path.join(self.scratch, "files")
        self.removed: set[str] = set()
        self._thread = threading.local()

    @property
    def is_direct(self) -> bool:
        return getattr(self._thread, "direct", False)

    @contextmanager
    def direct(self) -> Iterator[None]:
        """Within this, paths mean what they say."""
        before, self._thread.direct = self.is_direct, True
        try:
            yield
        finally:
            self._thread.direct = before

    def to_read(self, path: Any) -> Any:
        with self.direct():
            real = self._users(path)
            if real is None:
                return path
            copy = self._copy_of(real)
            only_holds_copies = os.path.isdir(copy) and os.path.isdir(real)
            is_written = os.path.lexists(copy) and not only_holds_copies
            return copy if is_written or self._is_removed(real) else path

    def to_write(self, path: Any, keeps_content: bool = False) -> Any:
        with self.direct():
            real = self._users(path)
            if real is None:
                return path
            if not os.path.isdir(self.to_read(os.path.dirname(real))):
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
            copy, source = self._copy_of(real), self.to_read(real)
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            if os.path.isdir(source):
                os.makedirs(copy, exist_ok=True)
            elif keeps_content and source != copy and os.path.exists(source):
                shutil.copy2(source, copy)
            return copy

    def install(self) -> None:
        handlers: dict[Any, Callable[..., Any]] = {
            io.open: self._open,
            os.open: self._open_descriptor,
            os.listdir: self._listdir,
            os.scandir: self._scandir,
            os.mkdir: self._change,
            os.chdir: self._chdir,
            os.symlink: self._link,
            os.link: self._link,
            shutil.rmtree: self._remove,
        }
        for names, handler in (
            (READERS, self._read),
            (CHANGERS, self._change),
            (("remove", "unlink", "rmdir"), self._remove),
            (("rename", "replace"), self._rename),
        ):
            handlers |= {getattr(os, name): handler for name in names if hasattr(os, name)}
        by_identity = {id(function): handler for function, handler in handlers.items()}
        # Modules such as bz2 hold `open` under names of their own. The importer uses the C ones.
        for module in {builtins, *sys.modules.values()} - {
            sys.modules[os.name],
            sys.modules["_io"],
        }:
            for name, value in list(getattr(module, "__dict__", {}).items()):
                if id(value) in by_identity:
                    wrap(module, name, partial(self._handle, by_identity[id(value)]))
        for abilities in (os.supports_fd, os.supports_follow_symlinks):
            abilities.update([getattr(os, function.__name__) for function in abilities])
        sys.addaudithook(self._refuse_other_writes)
        self._cover_native_writers()

    def _cover_native_writers(self) -> None:
        def hdf5(start: Any, file: Any, name: Any, mode: str = "r", *a: Any, **k: Any) -> None:
            path = self.to_read(name) if mode == "r" else self.to_write(name, mode != "w")
            start(file, path, mode, *a, **k)

        def sqlite(connect: Any, database: Any, *args: Any, **kwargs: Any) -> Any:
            is_path = database not in ("", ":memory:") and not kwargs.get("uri")
            return connect(self.to_write(database, True) if is_path else database, *args, **kwargs)

        def serialize(save: Any, tensors: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
            return save(tensors, self.to_write(path), *args, **kwargs)

        def safetensors(module: Any) -> None:
            wrap(module, "serialize_file", serialize)
            wrap(module, "safe_open", self._read)

        after_import("h5py", lambda module: wrap(module.File, "__init__", hdf5))
        after_import("sqlite3.dbapi2", lambda module: wrap(module, "connect", sqlite))
        after_import("safetensors", safetensors)

    def _handle(self, handler: Any, original: Any, *args: Any, **kwargs: Any) -> Any:
        if self.is_direct:
            return original(*args, **kwargs)
        if not args:
            name = next((name for name in ("file", "path", "src") if name in kwargs), None)
            args = (kwargs.pop(name) if name else ".",)
        if any(value is not None for name, value in kwargs.items() if name.endswith("dir_fd")):
            if handler not in (self._read, self._open_descriptor):
                raise PermissionError(f"a diff cannot keep {original.__name__} with dir_fd apart")
            return original(*args, **kwargs)
        with self.direct():
            return handler(original, *args, **kwargs)

    def _read(self, original: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        return original(self.to_read(path), *args, **kwargs)

    def _change(self, original: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        return original(self.to_write(path, keeps_content=True), *args, **kwargs)

    def _open(self, original: Any, path: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        writes = set(mode) & set("wax+")
        path = self.to_write(path, "w" not in mode) if writes else self.to_read(path)
        return original(path, mode, *args, **kwargs)

    def _open_descriptor(self, original: Any, path: Any, flags: int, *a: Any, **k: Any) -> Any:
        writes = flags & WRITE_FLAGS
        path = self.to_write(path, not flags & os.O_TRUNC) if writes else self.to_read(path)
        return original(path, flags, *a, **k)

    def _link(self, original: Any, target: Any, dst: Any, *args: Any, **kwargs: Any) -> None:
        """The link leads to a copy, as a write through it would otherwise reach the user's file."""
        if original.__name__ == "symlink":
            target = os.path.join(os.path.dirname(os.fsdecode(dst)), os.fsdecode(target))
        original(self.to_write(target, keeps_content=True), self.to_write(dst, True))

    def _chdir(self, original: Any, path: Any) -> None:
        original(self.to_read(path))

    def _remove(self, original: Any, path: Any, *args: Any, **kwargs: Any) -> None:
        real = self._users(path)
        if real is None or not os.path.lexists(self.to_read(path)):
            return original(self.to_read(path), *args, **kwargs)  # type: ignore[no-any-return]
        copy = self.to_write(path)
        if os.path.lexists(copy):
            original(copy, *args, **kwargs)
        self.removed.add(real)

    def _rename(self, original: Any, source: Any, dst: Any, **kwargs: Any) -> None:
        real = self._users(source)
        moved = self.to_write(source, keeps_content=True)
        if real and os.path.isdir(real) and not self._is_removed(real):
            keep_newer = lambda old, new: os.path.lexists(new) or shutil.copy2(old, new)  # noqa: E731
            shutil.copytree(real, moved, copy_function=keep_newer, dirs_exist_ok=True)
        original(moved, self.to_write(dst))
        if real:
            self.removed.add(real)

    def _listdir(self, original: Any, path: Any) -> list[Any]:
        with self._scandir(os.scandir, path or ".") as entries:
            return [entry.name for entry in entries]

    def _scandir(self, original: Any, path: Any) -> Any:
        real = self._users(path)
        if real is None or not os.path.isdir(self._copy_of(real)) or isinstance(path, bytes):
            return original(self.to_read(path))
        names = set(os.listdir(self._copy_of(real))) | set(os.listdir(self.to_read(path)))
        paths = [os.path.join(path, name) for name in sorted(names)]
        return _Entries(_Entry(each) for each in paths if os.path.lexists(self.to_read(each)))

    def _refuse_other_writes(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not self.is_direct and arguments[2] & WRITE_FLAGS:
            with self.direct():
                if self._users(arguments[0]):
                    raise PermissionError(f"a diff cannot keep this write apart: {arguments[0]}")

    def _users(self, path: Any) -> str | None:
        """Where the path leads, if that is among the user's files."""
        if not isinstance(path, str | bytes | os.PathLike) or not os.fspath(path):
            return None
        written = os.path.abspath(os.fsdecode(path))
        is_device = written.startswith(NOT_FILES) and not written.startswith("/dev/shm/")
        real = os.path.realpath(os.fsdecode(path))
        return None if is_device or (real + os.sep).startswith(self.scratch) else real

    def _copy_of(self, real: str) -> str:
        drive, rest = os.path.splitdrive(real)
        return os.path.join(self.root, drive.strip(":\\"), rest.lstrip(os.sep))

    def _is_removed(self, real: str) -> bool:
        return any((real + os.sep).startswith(gone + os.sep) for gone in self.removed)


class _Entry:
    """What os.scandir yields, for a file that may be in either tree."""

    def __init__(self, path: str) -> None:
        self.path, self.name = path, os.path.basename(path)

    def __fspath__(self) -> str:
        return self.path

    def is_dir(self, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self.path) and (follow_symlinks or not self.is_symlink())

    def is_file(self, follow_symlinks: bool = True) -> bool:
        return os.path.isfile(self.path) and (follow_symlinks or not self.is_symlink())

    def is_symlink(self) -> bool:
        return os.path.islink(self.path)

    def is_junction(self) -> bool:
        return False

    def stat(self, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path, follow_symlinks=follow_symlinks)


class _Entries(nullcontext[Any]):
    def __init__(self, entries: Iterator[_Entry]) -> None:
        super().__init__(self)
        self.entries = iter(list(entries))

    def __iter__(self) -> _Entries:
        return self

    def __next__(self) -> _Entry:
        return next(self.entries)

    def close(self) -> None:
        pass
