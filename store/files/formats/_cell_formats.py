"""A cell's value as its number format shows it (ECMA-376, part 1, 18.8.31).

A workbook does not say which region it was seen in. So a number gets a decimal point, and a format
that depends on the region in another way is refused.
"""

import re
from datetime import datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal

# openpyxl's spelling of the built-in formats 14 and 22, which follow the computer's settings.
_REGIONAL = ("mm-dd-yy", "m/d/yy h:mm")
_DIGITS = Context(prec=15, rounding=ROUND_HALF_UP)  # all that Excel keeps
_ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)
_PART = re.compile(
    r"""
      "(?P<quoted>[^"]*)" | \\(?P<escaped>.) | \[\$(?P<currency>[^]-]+)(-\w+)?\]
    | (?P<unseen>[_*]. | \[\$-(409|en-US)\]
        | \[(black|blue|cyan|green|magenta|red|white|yellow|color\d+)\])
    | (?P<code>\#+(,\#+|,(?=0))*0*(\.[0\#]+)? | 0+(\.[0\#]+)?
        | y+ | m+ | d+ | h+ | s+ | am/pm | [%@;])
    | (?P<plain>[-+$€£¥():/., ])
    | (?P<unknown>.)
    """,
    re.VERBOSE | re.IGNORECASE,
)

Part = tuple[str, str]  # a code such as "0.00" or "yyyy", or else "" and a literal text


class UnknownFormat(ValueError):
    """The message completes a sentence that begins with "the cell A1"."""


def as_shown(value: object, number_format: str) -> str:
    if value is None or value == "":
        return ""
    if isinstance(value, str):
        # openpyxl leaves a carriage return in the file's escaped form.
        return _text(re.sub(r"(_x000D_|\r)\n?", "\n", value), number_format)
    if isinstance(value, bool):
        return str(value).upper()
    if number_format in _REGIONAL:
        raise UnknownFormat(
            "has a date that each computer shows in its own way. Give the column a custom format, "
            "such as yyyy-mm-dd."
        )
    if isinstance(value, int | float):
        if abs(value) >= 10**_DIGITS.prec:
            raise UnknownFormat(
                "has a number of more than 15 digits, whose last ones a spreadsheet drops. Format "
                "the column as text, and enter it again."
            )
        return _number(_DIGITS.create_decimal(value).normalize(_DIGITS), number_format)
    if isinstance(value, time):
        value = datetime.combine(datetime.min, value)
    if isinstance(value, datetime):
        return _moment(value + timedelta(milliseconds=500), number_format)
    raise _unknown(number_format)


def _sections(number_format: str) -> list[list[Part]]:
    """The format's sections: for a positive number, for a negative one, and for zero."""
    sections: list[list[Part]] = [[]]
    for part in _PART.finditer(number_format):
        literal = part["quoted"] or part["escaped"] or part["currency"] or part["plain"]
        if part["code"] == ";":
            sections.append([])
        elif part["code"] or part["unknown"]:
            sections[-1].append(((part["code"] or part["unknown"]).lower(), ""))
        elif literal:
            sections[-1].append(("", literal))
    return sections


def _text(value: str, number_format: str) -> str:
    """A format's last section may put a text between literals, as "INV-"@ does."""
    parts = _sections(number_format)[-1] if "@" in number_format else []
    if [code for code, _ in parts if code] != ["@"]:
        return value
    before, _, after = "".join(literal or "\0" for _, literal in parts).strip().partition("\0")
    return before + value + after


def _number(value: Decimal, number_format: str) -> str:
    if number_format.lower() in ("general", "@"):
        return f"{value:f}"
    sections = _sections(number_format)
    place = 1 if value < 0 else 0 if value else 2
    parts, sign = (
        (sections[place], "") if place < len(sections) else (sections[0], "-" * (value < 0))
    )

    codes = [code for code, _ in parts if code]
    patterns = [code for code in codes if code != "%"]
    if len(patterns) > 1 or ("", ",") in parts or not all(each[0] in "#0" for each in patterns):
        raise _unknown(number_format)
    digits = _digits(abs(value) * 100 ** codes.count("%"), patterns[0]) if patterns else ""
    text = "".join(digits if code in patterns else code or literal for code, literal in parts)
    is_zero = not digits.strip("0.,")
    if value < 0 and not (sign or is_zero) and text.strip() == _number(-value, number_format):
        raise UnknownFormat(
            "has a negative number that is shown without its sign. Give it a format such as 0.00."
        )
    return sign * (not is_zero) + text.strip()


def _digits(value: Decimal, pattern: str) -> str:
    whole_pattern, point, fraction_pattern = pattern.partition(".")
    rounded = value.quantize(Decimal(10) ** -len(fraction_pattern), context=_ROUNDING)
    whole, _, fraction = f"{rounded:f}".partition(".")
    whole = whole.lstrip("0").zfill(whole_pattern.count("0"))
    if "," in whole_pattern:
        whole = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", whole)
    return whole + point + fraction.rstrip("0").ljust(fraction_pattern.count("0"), "0")


def _moment(value: datetime, number_format: str) -> str:
    parts = _sections(number_format)[0]
    codes = [code for code, _ in parts if code]
    hour = (value.hour % 12 or 12) if "am/pm" in codes else value.hour
    numbers = {"d": value.day, "m": value.month, "h": hour, "s": value.second}

    texts = []
    for before, code, after in zip(["", *codes], codes, [*codes[1:], ""], strict=False):
        is_a_minute = code[0] == "m" and (before.startswith("h") or after.startswith("s"))
        if code == "am/pm":
            texts.append("PM" if value.hour >= 12 else "AM")
        elif code[0] == "y":
            texts.append(f"{value.year:04}"[-2 if len(code) < 3 else 0 :])
        elif code[0] in numbers and len(code) <= 2:  # a longer one is a name, in some language
            texts.append(str(value.minute if is_a_minute else numbers[code[0]]).zfill(len(code)))
        else:
            raise _unknown(number_format)
    rest = iter(texts)
    return "".join(next(rest) if code else literal for code, literal in parts)


def _unknown(number_format: str) -> UnknownFormat:
    return UnknownFormat(
        f"has the format {number_format[:60]}, which is not read. Give it a plain one, such as "
        "0.00 or yyyy-mm-dd."
    )
