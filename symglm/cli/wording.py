"""The library's messages name Python's keywords. Here they are made to name the flags."""

import re
from collections.abc import Callable

_QUOTED = r"""'[^']*'|"[^"]*\""""
_PAIR = re.compile(rf"({_QUOTED}): ({_QUOTED}|[^,}}]+)")
# A name that follows a quote or is part of a longer word is the user's own.
_START = r"(?<![^\s(])"
_VALUED = "missing|solver|kind|l1_ratio|offset|support|family|link"
_UNDERSCORED = "max_iter|l1_ratio|learning_rate|batch_size"


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _word(value: str) -> str:
    """A Python literal as one word for a shell."""
    text = value.strip("'\"")
    return text if re.fullmatch(r"[\w.=-]+", text) else f'"{text}"'


def _pairs(found: re.Match[str]) -> str:
    pairs = (name[1:-1] + "=" + value.strip("'\"") for name, value in _PAIR.findall(found[2]))
    return " ".join(f"{_flag(found[1])} {_word(pair)}" for pair in pairs)


def _caret(found: re.Match[str]) -> str:
    column = len(found[2])
    return f" Here: {found[1][:column]} --> {found[1][column:]}"


_RULES: tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...] = (
    (r"\n    (.*)\n    ( *)\^", _caret),
    (rf"read_options=\{{.*?\}} \((--[\w-]+ (?:{_QUOTED}))\)", r"\1"),
    (r"read_options=\{'stream': False\}", "--no-stream"),
    (r"^The read option (\w+)", lambda found: _flag(found[1])),
    (rf"{_START}(fixed|link)=\{{(.*?)\}}", _pairs),
    (rf"{_START}(fixed|family)=(?=\.(?!\.)|,)", r"--\1"),
    (r"`fixed`", "--fixed"),
    (r"in params or fixed", "with --param or --fixed (in a family file, params or fixed)"),
    (r"Pass ((?:your own as )?functions=)", r"From Python, pass \1"),
    (r"`formulas`", "--formula"),
    (r"(Fill in or remove such rows)\.", r"\1, or pass --missing empty."),
    (r"^at=", "--at"),
    (r"with names=", "with --term"),
    (r", as data=", ", after the other arguments"),
    (r" \(link=None\)", ", by leaving out --link"),
    (r"offset=\[column, \.\.\.\]", "--offset COLUMN once for each"),
    (r"normalize=True( to derive)?", "--normalize (in a family file, normalize = true)"),
    (r"symglm\.likelihood\(\.\.\.\)", "--likelihood (in a family file, likelihood in place of density)"),
    (r"symglm\.likelihood", "--likelihood"),
    (r"Model\.save", "symglm fit --out"),
    (rf"{_START}(firth|convex)=True", lambda found: _flag(found[1])),
    (rf"{_START}({_VALUED})=({_QUOTED}|0\b|\.\.\.)", lambda found: f"{_flag(found[1])} {_word(found[2])}"),
    (rf"{_START}alpha=0(?![.\d])", "--alpha 0"),
    (r"\(alpha > 0\)", "(--alpha)"),
    (rf"{_START}({_UNDERSCORED})\b", lambda found: _flag(found[1])),
    (r"^(alpha|alphas|folds|tolerance|threads|level|seed|examples)(?= must be )", lambda found: _flag(found[1])),
)


def for_command_line(message: str) -> str:
    """The message with flags for keywords, and with an arrow in the line for a caret under it."""
    for pattern, replacement in _RULES:
        message = re.sub(pattern, replacement, message)
    return message
