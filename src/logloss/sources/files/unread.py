"""Formats that are recognised only to be refused by name. Some of them would pass for delimited text."""

import re

from logloss.core.errors import InputError
from logloss.sources.files.file import File

SAVE_A_TABLE = "Save the table as CSV (plain, gzip or zstd), Parquet or JSON Lines."
SAVE_ARRAYS = "Save the arrays with numpy.savez or safetensors."
NEVER_UNPICKLED = "Loading it could run any code."

_NUMBER = rb"[-+]?[0-9.]+(?:e[-+]?[0-9]+)?"
_COMMENTS = rb"(?:\xef\xbb\xbf)?(?:[ \t]*(?:[%#].*)?\r?\n)*"
_BINARY = {
    rb"\x80[\x02-\x05](?s:.{0,9})\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19": "a PyTorch checkpoint",
    rb"\x80[\x02-\x05]": "a pickle",
    rb"BZh[1-9]1AY": "a bzip2 file",
    rb"\xfd7zXZ": "an xz file",
    rb"\x04\"M\x18": "an LZ4 file",
    rb"ARROW1|FEA1\0|\xff\xff\xff\xff": "a Feather or Arrow file",
    rb"\x89HDF": "an HDF5 file",
    rb"ORC[\0-\x08\x0b\x0e-\x1f]|ORC\n[\0-\x1f]": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"(?:RD[XA][23]\n)?X\n\0": "an R data file",
    rb"MATLAB [0-9.]+ MAT": "a MATLAB file",
    rb"\$FL[23]@": "an SPSS file",
    rb"<stata_dta>": "a Stata file",
    rb"\0{12}\xc2\xea\x81": "a SAS file",
    rb"%PDF-": "a PDF file",
}
_TEXT = {
    _COMMENTS + rb"(?i:@relation)\s": "an ARFF file",
    _COMMENTS + rb"(?i:<\?xml|<!doctype|<html)": "an XML or HTML file",
    _COMMENTS + rb"N(?:,N)*(?: +qid:[0-9]+)?(?:[ \t]+[0-9]+:N)+\s".replace(b"N", _NUMBER): "a libsvm file",
    # Its first column is headed `labels`, but holds the predicted ones.
    rb"labels(?: -?[0-9]+){2,}\r?\nN ".replace(b"N", _NUMBER): "the output of libsvm's svm-predict",
    rb"(?!.* \| .* \| )N(?::N)?(?: [^|\n]*)?(?: \|\S*|\|[^\s|]*)[ \t]+[^\s|]".replace(
        b"N", _NUMBER
    ): "a Vowpal Wabbit file",
    rb"[0-9]+:N(?: [0-9]+:N)+\s".replace(b"N", _NUMBER): "the output of Vowpal Wabbit",
    rb"\s*(?:=== Predictions on .*\s+)?inst#\s+actual\s+predicted": "the output of Weka",
}
_HEAD_BYTES = 1 << 16


def refuse_binary(file: File) -> None:
    _refuse(file, _BINARY)


def refuse_text(file: File) -> None:
    _refuse(file, _TEXT)


def _refuse(file: File, formats: dict[bytes, str]) -> None:
    head = file.head(_HEAD_BYTES)
    for start, kind in formats.items():
        if re.match(start, head):
            raise not_read(kind, file.name)


def not_read(kind: str, place: str) -> InputError:
    fix = {"a PyTorch checkpoint": f"{NEVER_UNPICKLED} {SAVE_ARRAYS}", "a pickle": f"{NEVER_UNPICKLED} {SAVE_A_TABLE}"}
    return InputError(f"This is {kind}, which is not read.", fix.get(kind, SAVE_A_TABLE), place=place)
