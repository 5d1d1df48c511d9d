"""Moving an engine's weights to huge pages, from which one window reads them a tenth faster."""

import ctypes
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

HUGE_PAGE = 2**21
MADV_COLLAPSE = 25  # an older Linux than 6.1 refuses it, and nothing changes
SETTING = Path("/sys/kernel/mm/transparent_hugepage/enabled")
FULL = 0.9  # in an emptier mapping, huge pages would add to the memory

_MAPPING = re.compile(
    r"^(\w+)-(\w+) rw-p 0+ 00:00 0 *(?:\[heap\])?$.*?^Rss: *(\d+) kB", re.MULTILINE | re.DOTALL
)


@contextmanager
def in_huge_pages() -> Iterator[None]:
    """Applies to the memory that the block fills. ONNX Runtime does not say where that is."""
    before = _filled_pages()
    yield
    if _are_allowed() and (new := _filled_pages() - before):
        advise = ctypes.CDLL(None).madvise
        for page in new:
            advise(ctypes.c_void_p(page * HUGE_PAGE), ctypes.c_size_t(HUGE_PAGE), MADV_COLLAPSE)


def _are_allowed() -> bool:
    """MADV_COLLAPSE itself would overrule an operator who has turned them off."""
    try:
        return "[never]" not in SETTING.read_text()
    except OSError:  # not Linux, or one without them
        return False


def _filled_pages() -> set[int]:
    """The numbers of the huge pages that lie within anonymous mappings that are in full use."""
    try:
        mappings = _MAPPING.findall(Path("/proc/self/smaps").read_text(errors="replace"))
    except OSError:
        return set()
    pages: set[int] = set()
    for start, stop, kilobytes in ((int(a, 16), int(b, 16), int(c)) for a, b, c in mappings):
        if 1024 * kilobytes >= FULL * (stop - start):
            pages.update(range(-(-start // HUGE_PAGE), stop // HUGE_PAGE))
    return pages
