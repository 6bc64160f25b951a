"""Forgives the spellings that have one meaning, and explains the mistakes that don't."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import ValidationError
from msgspec import inspect as types

from specdojo.core.config import Config
from specdojo.core.names import did_you_mean
from specdojo.errors import InputError

type Convert = Callable[[object, Any], object]

_CONFIG_TABLES = "cooldown", "agents.", "routines."
_WORDS = {types.StrType: "text in quotes", types.IntType: "a whole number", types.FloatType: "a number"}
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# Words that are no typo for ours, but that people use for the same thing.
_SYNONYMS = {
    "dependson": "after",
    "depends": "after",
    "dependencies": "after",
    "needs": "after",
    "name": "title",
}


def respell(value: Any, shape: types.Type, where: str, convert: Convert) -> Any:
    """The value with its keys and choices spelled as `shape` has them. `where` is its key path, for errors."""

    def within(item: Any, inner: types.Type, key: str) -> Any:
        return respell(item, inner, f"{where}.{key}" if where else key, convert)

    match shape, value:
        case types.UnionType(types=options), _:
            return respell(value, _likeliest(options, value), where, convert)
        case types.StructType(fields=fields), dict():
            shapes = {field.name: field.type for field in fields}
            table = _rekeyed(value, shapes, where)
            if missing := [field.name for field in fields if field.required and field.name not in table]:
                raise InputError(f"{where or 'the file'} lacks the key `{missing[0]}`.")
            return {key: within(item, shapes[key], key) for key, item in table.items()}
        case types.DictType(key_type=keys, value_type=values), dict():
            table = _rekeyed(value, _choices(keys), where) if isinstance(keys, types.EnumType) else value
            return {key: within(item, values, key) for key, item in table.items()}
        case types.StructType() | types.DictType(), _:
            raise _wrong(where, "a table", value)
        case types.VarTupleType(item_type=items) | types.ListType(item_type=items), _:
            return [
                respell(item, items, f"{where}[{_label(item, number)}]", convert)
                for number, item in enumerate(_listed(value, where), 1)
            ]
        case types.LiteralType() | types.EnumType(), _:
            return _one_of(str(value), _choices(shape), f"{where} can't be {value!r}.")
        case types.CustomType(cls=custom), _:
            try:
                convert(value, custom)
            except ValidationError as error:
                raise InputError(f"{where}: {error}.") from None
            return value
        case _:
            return _scalar(value, shape, where)


def _likeliest(options: tuple[types.Type, ...], value: Any) -> types.Type:
    real = [option for option in options if not isinstance(option, types.NoneType)]
    if isinstance(value, dict):
        real.sort(key=lambda option: not isinstance(option, types.StructType))
    return next(
        (option for option in real if isinstance(option, types.StrType) == isinstance(value, str)), real[0]
    )


def _choices(shape: types.LiteralType | types.EnumType) -> list[str]:
    return [str(choice) for choice in (shape.values if isinstance(shape, types.LiteralType) else shape.cls)]


def _plain(word: str) -> str:
    return "".join(word.casefold().replace("-", " ").replace("_", " ").split())


def _one_of(word: str, known: Iterable[str], complaint: str) -> str:
    spellings = {_plain(choice): choice for choice in known}
    if _plain(word) in spellings:
        return spellings[_plain(word)]
    choices = spellings.values()
    hint = did_you_mean(_SYNONYMS.get(_plain(word), word.lower()), choices)
    raise InputError(complaint + (hint or f" The choices are: {', '.join(choices)}."))


def _rekeyed(table: dict[str, Any], known: Iterable[str], where: str) -> dict[str, Any]:
    place = f" in {where}" if where else ""
    result = {}
    for key, item in table.items():
        if where.startswith(_CONFIG_TABLES) and key not in known and key in Config.__struct_fields__:
            raise InputError(
                f"unknown key `{key}`{place}. It belongs at the top of the file, above every [table]."
            )
        name = _one_of(key, known, f"unknown key `{key}`{place}.")
        if name in result:
            raise InputError(f"the key `{name}`{place} is given twice.")
        result[name] = item
    return result


def _listed(value: Any, where: str) -> list[Any]:
    if isinstance(value, list):
        return value
    if isinstance(value, str) and len(value.replace(",", " ").split()) != 1:
        raise _wrong(where, 'a list, such as ["one", "two"]', value)
    return [value]


def _label(item: Any, number: int) -> str:
    return repr(item["id"]) if isinstance(item, dict) and "id" in item else str(number)


def _scalar(value: Any, shape: types.Type, where: str) -> Any:
    if isinstance(shape, types.BoolType):
        if (truth := _TRUTH.get(str(value).strip().lower())) is None:
            raise _wrong(where, "true or false", value)
        return truth
    if isinstance(shape, types.StrType) and type(value) in (str, int):
        return str(value)
    if isinstance(shape, types.IntType | types.FloatType) and type(value) in (str, int, float):
        return _number(value, shape, where)
    raise _wrong(where, _WORDS[type(shape)], value)


def _number(value: Any, shape: types.IntType | types.FloatType, where: str) -> float:
    try:
        number = float(value)
    except ValueError:
        raise _wrong(where, _WORDS[type(shape)], value) from None
    if isinstance(shape, types.IntType) and not number.is_integer():
        raise _wrong(where, "a whole number", value)
    if shape.ge is not None and not number >= shape.ge:
        raise _wrong(where, f"{shape.ge} or more", value)
    if shape.gt is not None and not number > shape.gt:
        raise _wrong(where, f"more than {shape.gt}", value)
    if shape.le is not None and not number <= shape.le:
        raise _wrong(where, f"at most {shape.le}", value)
    return int(number) if isinstance(shape, types.IntType) else number


def _wrong(where: str, expected: str, value: Any) -> InputError:
    return InputError(f"{where} must be {expected}, not {str(value)[:60]!r}.")
