"""A hash of everything that a recipe's behaviour depends on: settings, weights and code.

The user's functions and classes are hashed by their bytecode and by what they refer to, so editing
one fixture leaves the others in its file stored. Libraries are hashed by their installed files.
"""

import copyreg
import dis
import hashlib
import logging
import os
import re
import types
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from clingate.core.files import file_digest
from clingate.store.code_identity import (
    imported_names,
    is_library,
    library_digest,
    module_digest,
    user_sources,
)
from clingate.store.named_paths import NOT_INPUTS, spelt_paths
from clingate.store.reads import state_of

# Text that names a file stands for its content.
_FILE_NAME = re.compile(r"[^\0\n]{0,1000}\.[A-Za-z]\w{0,11}")
_LONGEST_PATH = 300
_CODE_PARTS = ("code", "consts", "names", "varnames", "exceptiontable")
_CLASS_BOOKKEEPING = {
    *("__dict__", "__weakref__", "__doc__", "__annotations__", "__firstlineno__", "__slotnames__"),
    *("_abc_impl", "__dataclass_fields__", "__dataclass_params__", "__abstractmethods__"),
    *("__annotate_func__", "__annotations_cache__"),
}
# A user's back end refers to these, and its paid replies are stored under its fingerprint. So they are
# hashed under a fixed label, whichever module defines them. It is no import path: never change it.
_BACKEND_NAMES = {"Backend", "Capabilities", "Generate", "Reply", "Score", "Status", "Usage"}
_BACKEND_LABEL = ".".join(("clingate", "systems", "language", "interface"))


def fingerprint(*things: object) -> str | None:
    """Hash objects by all that they refer to. It is None if one cannot be looked into, as a connection."""
    walk = _Walk()
    try:
        walked = walk.digest(things)
        file_digests = {digest.encode() for digest in walk.named_files().values()}
        return _hash([walked, *sorted(file_digests)]).hex()
    except Exception:  # Any object's own __reduce__ or __getattr__ may raise anything.
        return None


def named_files(*things: object) -> dict[Path, str]:
    """The files that count towards the fingerprint of these things, each with its hash."""
    walk = _Walk()
    with suppress(Exception):
        walk.digest(things)
    return walk.named_files()


def users_code(*things: object) -> frozenset[tuple[str, str]]:
    """List the user's functions that these things refer to, by file and name. No name means a whole file."""
    walk = _Walk()
    with suppress(Exception):
        walk.digest(things)
    files = (path for module in walk.modules for path in user_sources(module).values())
    return frozenset({*walk.functions, *((str(path), "") for path in files)})


def named_reads(*things: object, store: Path, modules: Iterable[str] = ()) -> dict[str, str]:
    """Record the files that these things or `modules` name, since native code reads them unseen."""
    walk = _Walk()
    with suppress(Exception):
        walk.digest(things)
    for source in {path for module in {*walk.modules, *modules} for path in user_sources(module).values()}:
        walk.folders.add(source.parent)
        with suppress(SyntaxError, ValueError):
            walk.note_literals(compile(source.read_bytes(), source, "exec", dont_inherit=True))
    paths = {*walk.named_files(), *spelt_paths(walk.folders, walk.texts, walk.literals, store)}
    reads = [f"{'folder' if path.is_dir() else 'file'} {path.absolute()}" for path in paths]
    return {read: state_of(read) for read in [*reads, *(["cwd"] if reads else [])]}


def clingate_modules(*things: object) -> frozenset[str]:
    """Name the modules of clingate that these things refer to.

    "clingate" itself stands for any: a whole module of the user's may call anything, as may an object that
    cannot be looked into.
    """
    walk = _Walk()
    try:
        walk.digest(things)
    except Exception:
        return frozenset({"clingate"})
    names = {name if is_library(name) else "clingate" for name in walk.modules}
    return frozenset(name for name in names if name.partition(".")[0] == "clingate")


def _hash(parts: Iterable[bytes]) -> bytes:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).digest()


class _Walk:
    def __init__(self) -> None:
        # Each object is held, so that its id cannot pass to another.
        self._seen: dict[int, tuple[object, bytes]] = {}
        self._file_names: set[str] = set()
        self.folders = {Path.cwd()}
        # Those whose code is hashed as a whole, or known only by name.
        self.modules: set[str] = set()
        self.functions: set[tuple[str, str]] = set()
        # Any text, and those that may well be a path: not the names of attributes, for example.
        self.texts: set[str] = set()
        self.literals: set[str] = set()

    def note_literals(self, code: types.CodeType, *values: object) -> None:
        constants = (constant for nested in _nested_code(code) for constant in nested.co_consts)
        for text in (*constants, *values):
            if type(text) is str:
                self.literals.add(text)

    def named_files(self) -> dict[Path, str]:
        paths = {folder / name for folder in self.folders for name in self._file_names}
        return {path: file_digest(path) for path in paths if os.path.isfile(path)}  # noqa: PTH113

    def digest(self, thing: Any) -> bytes:
        if thing is None or thing is ... or type(thing) in (bool, int, float, complex):
            return repr(thing).encode()
        if type(thing) is bytes:
            return b"b" + thing
        if type(thing) is str or isinstance(thing, PurePath):
            return self._text(thing)
        if id(thing) not in self._seen:
            self._seen[id(thing)] = (thing, b"cycle")
            parts = [type(thing).__name__, *self._parts(thing)]
            self._seen[id(thing)] = (thing, _hash(map(self.digest, parts)))
        return self._seen[id(thing)][1]

    def _text(self, thing: str | PurePath) -> bytes:
        text = os.path.expanduser(thing) if str(thing).startswith("~/") else str(thing)  # noqa: PTH111
        if len(text) < _LONGEST_PATH and not os.path.isabs(text):  # noqa: PTH117
            self.texts.add(text)
        is_path = isinstance(thing, PurePath) or "/" in text
        if is_path:
            self.literals.add(text)
        if is_path and os.path.isdir(text):  # noqa: PTH112
            self.folders.add(Path(text))
        elif (is_path or _FILE_NAME.fullmatch(text)) and not text.lower().endswith(NOT_INPUTS):
            self._file_names.add(text)
        return b"s" + str(thing).encode(errors="surrogatepass")

    def _parts(self, thing: Any) -> Iterable[Any]:
        if type(thing) in (tuple, list):
            return list(thing)
        if type(thing) in (set, frozenset):
            return sorted(map(self.digest, thing))
        if type(thing) in (dict, types.MappingProxyType):
            return [part for pair in thing.items() for part in pair]
        if type(thing) is np.ndarray:
            return _array_parts(thing)
        if any(base.__module__ == "torch" and base.__name__ == "Tensor" for base in type(thing).__mro__):
            return [str(thing.dtype), thing.requires_grad, thing.detach().cpu().double().numpy()]
        if isinstance(thing, types.ModuleType):
            return [self._module(thing.__name__)]
        if isinstance(thing, types.FunctionType):
            return self._function_parts(thing)
        if isinstance(thing, types.CodeType):
            return [getattr(thing, f"co_{part}") for part in _CODE_PARTS]
        if isinstance(thing, type):
            if is_library(thing.__module__):
                return self._library_name(thing.__module__, thing.__qualname__)
            return [thing.__bases__, {k: v for k, v in vars(thing).items() if k not in _CLASS_BOOKKEEPING}]
        return self._instance_parts(thing)

    def _function_parts(self, function: types.FunctionType) -> Iterator[Any]:
        yield [cell.cell_contents for cell in function.__closure__ or ()]
        scope = function.__globals__
        if is_library(module := scope.get("__name__", "builtins")):
            yield from self._library_name(module, function.__code__.co_qualname)
            return
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
        if "__file__" in scope:
            self.folders.add(Path(scope["__file__"]).parent)
        codes = list(_nested_code(function.__code__))
        self.functions |= {(code.co_filename, code.co_qualname) for code in codes}
        names = sorted({name for code in codes for name in code.co_names})
        self.note_literals(function.__code__, *map(scope.get, names), *(function.__defaults__ or ()))
        for name in filter(scope.__contains__, names):
            yield scope[name]
            if isinstance(scope[name], types.ModuleType) and not is_library(scope[name].__name__):
                yield [vars(scope[name]).get(attribute) for attribute in names]
        for code in codes:
            yield [self._module(name) for name in _imports_within(code, scope.get("__package__") or "")]

    def _instance_parts(self, thing: Any) -> Iterable[Any]:
        if isinstance(thing, property):
            return [thing.fget, thing.fset]
        if isinstance(thing, cached_property):
            return [thing.func]
        if isinstance(thing, types.MethodType):
            return [thing.__func__, thing.__self__]
        if isinstance(thing, staticmethod | classmethod):
            return [thing.__func__]
        if isinstance(thing, logging.Logger):
            return []
        if thing is os.environ:
            raise TypeError("the environment can change between evaluations")
        reducer = copyreg.dispatch_table.get(type(thing))
        reduced = reducer(thing) if reducer else thing.__reduce_ex__(4)
        if isinstance(reduced, str):
            module = getattr(thing, "__module__", None) or type(thing).__module__
            wrapped = getattr(thing, "__wrapped__", None)
            return [reduced, wrapped, None if wrapped else self._module(module)]
        return [type(thing), *(list(part) if isinstance(part, Iterator) else part for part in reduced)]

    def _module(self, name: str) -> str:
        self.modules.add(name)
        return module_digest(name)

    def _library_name(self, module: str, name: str) -> list[str]:
        self.modules.add(module)
        top = module.partition(".")[0]
        is_backend_name = top == "clingate" and name.partition(".")[0] in _BACKEND_NAMES
        return [_BACKEND_LABEL if is_backend_name else module, name, library_digest(top)]


def _array_parts(array: Any) -> list[Any]:
    if array.dtype.names:
        # The padding between fields holds arbitrary bytes.
        return [array[name] for name in array.dtype.names]
    return [str(array.dtype), array.shape, array.tolist() if array.dtype.hasobject else array.tobytes()]


def _nested_code(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested_code(constant)


def _imports_within(code: types.CodeType, package: str) -> Iterator[str]:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for index, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            level, names = steps[index - 2].argval, steps[index - 1].argval
            yield from imported_names(step.argval, names or (), level, package)
