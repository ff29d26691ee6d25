"""Which SKU a file is of, by its own name or its folders'. A name in doubt matches none."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

from cabinet.shared.errors import InputError

# What tells several pictures of one product apart. Any other ending may name a flavour or a size.
VIEW = re.compile(r"( ?\(\d+\)|_\d\d?|[ _-](front|back|side|top|bottom|left|right|copy))+$")
COUNTER = re.compile(r"\d{1,3}")


def _folded(name: str) -> str:
    """Undoes what file systems and spreadsheets do to names."""
    name = unicodedata.normalize("NFC", name).strip().casefold()
    return name.lstrip("0") if name.isdigit() else name


class SkuIndex:
    def __init__(self, skus: Iterable[str]) -> None:
        self._skus = defaultdict[str, list[str]](list)
        for sku in skus:
            self._skus[_folded(sku)].append(sku)

    def _named(self, name: str) -> list[str]:
        alike = self._skus.get(_folded(name), [])
        return [name] if name in alike else alike

    def match(self, file: str) -> str:
        path = PurePosixPath(file.replace("\\", "/"))
        skus = self._named(path.stem) or self._named(VIEW.sub("", path.stem.lower()))
        if by_folder := next(filter(None, map(self._named, reversed(path.parent.parts))), None):
            numbered = COUNTER.fullmatch(path.stem)  # "cola/1.jpg" is not of the SKU "1"
            skus = by_folder if numbered else list(dict.fromkeys(by_folder + skus))
        if not skus:
            raise InputError("neither its name nor its folder's is a SKU in the catalogue")
        if skus[1:]:
            raise InputError(f'it could be of "{skus[0]}" or of "{skus[1]}"')
        return skus[0]
